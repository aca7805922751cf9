from dataclasses import replace

import pytest

from freezer.build.app.left_behind import LeftBehind
from freezer.crash.observation import Observation
from freezer.manifest.model import Case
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
    files = LeftBehind.of(source.parent, {"rates.log": str(source)}, {"{name}.log"}, {""})

    result = verdict(make_bundle(tmp_path / "app", script, Case("run", allow_system=True)), left_behind=files)

    assert (result.outcome, result.needs_left_behind) == (outcome, outcome == "failed")


@pytest.mark.parametrize("argument", [".", "inputs"])
def test_what_lies_in_a_folder_that_the_case_names_is_the_customers(tmp_path, argument):
    source = write(tmp_path, {"a.md": "text"}) / "a.md"
    files = LeftBehind.of(tmp_path, {"inputs/a.md": str(source)}, {"*.md"}, {""})
    bundle = make_bundle(tmp_path / "app", "cat inputs/*.md || true", Case("run", (argument,), allow_system=True))
    assert verdict(bundle, left_behind=files).outcome == "passed"
