from dataclasses import replace

import pytest

from freezer.build.app.undeclared import Undeclared
from freezer.crash.observation import Observation
from freezer.manifest.model import CASE_FILES, Case
from freezer.smoke.session import BundleSession
from tests.smoke.bundles import make_bundle, verdict, write


@pytest.mark.parametrize("is_traced", [True, False])
@pytest.mark.parametrize(
    ("script", "outcome"),
    [
        ('cat "${0%/*}/rates.log" || echo default', "failed"),
        ('test -e "${0%/*}/rates.log" || echo default', "failed"),
        ('echo new > "${0%/*}/rates.log"; cat "${0%/*}/rates.log"', "passed"),
        ('echo started >> "${0%/*}/rates.log"', "passed"),
        ('test -e "${0%/*}/rates.log" || true; od -N8 /dev/urandom', "passed"),
    ],
)
def test_only_an_app_that_takes_something_from_the_file_fails(tmp_path, monkeypatch, is_traced, script, outcome):
    if not is_traced:
        run = BundleSession.run

        def untraced(session, *arguments, **keywords):
            session.latest = replace(run(session, *arguments, **keywords), observed=Observation())
            return session.latest

        monkeypatch.setattr(BundleSession, "run", untraced)
    source = write(tmp_path, {"project/rates.log": "7"}) / "project/rates.log"
    files = Undeclared.of(source.parent, {"rates.log": str(source)}, {"{name}.log"}, {""})

    result = verdict(make_bundle(tmp_path / "app", script, Case("run", allow_system=True)), undeclared=files)

    assert (result.outcome, result.needs_decision) == (outcome, outcome == "failed")


@pytest.mark.parametrize("argument", [".", "inputs"])
def test_what_lies_in_a_folder_that_the_case_names_is_the_customers(tmp_path, argument):
    source = write(tmp_path, {"a.md": "text"}) / "a.md"
    files = Undeclared.of(tmp_path, {"inputs/a.md": str(source)}, {"*.md"}, {""})
    bundle = make_bundle(tmp_path / "app", "cat inputs/*.md || true", Case("run", (argument,), allow_system=True))
    assert verdict(bundle, undeclared=files).outcome == "passed"


def test_a_secret_is_not_tried(tmp_path):
    files = Undeclared.of(tmp_path, {".env": str(write(tmp_path, {".env": "A=1"}) / ".env")}, (), {""})
    bundle = make_bundle(tmp_path / "app", "cat .env || true", Case("run", allow_system=True))
    assert verdict(bundle, undeclared=files).outcome == "passed"


def test_an_untracked_file_that_ships_and_that_the_app_writes_is_the_developers(tmp_path):
    files = Undeclared(tmp_path, untracked={"pkg/history": str(tmp_path / "pkg/history")})
    case, shipped = Case("run", allow_system=True), {"pkg/history": "my query"}
    result = verdict(make_bundle(tmp_path / "app", "echo a >> pkg/history", case, files=shipped), undeclared=files)
    assert result.outcome == "failed" and "writes to pkg/history" in result.cause


@pytest.mark.parametrize(
    ("script", "outcome"), [("cat *.txt", "passed"), ("cat input.txt notes.txt || true", "failed")]
)
def test_what_a_search_for_the_cases_inputs_also_finds_is_not_needed(tmp_path, script, outcome):
    source = write(tmp_path, {"notes.txt": "mine"}) / "notes.txt"
    files = Undeclared.of(tmp_path, {"notes.txt": str(source)}, {"*.txt"}, {""})
    case = Case("run", files=("input.txt",), allow_system=True)
    bundle = make_bundle(tmp_path / "app", script, case, files={f"{CASE_FILES}/0/input.txt": "theirs"})
    assert verdict(bundle, undeclared=files).outcome == outcome
