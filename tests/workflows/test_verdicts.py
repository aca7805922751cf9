"""What a pass means, how it is remembered, and one run with the user's own arguments."""

import json
import os
from xml.etree import ElementTree

import pytest

from freezer.base.progress import Progress
from freezer.cli import main
from freezer.manifest.model import CASE_FILES, Case
from freezer.smoke.trials import OutOfTime, Trials
from freezer.workflows.passes import recorded_pass
from freezer.workflows.smoke import SmokeOptions, smoke
from tests.smoke.bundles import make_bundle, needs_namespaces, verdict, write

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the bundles are shell scripts")

ERROR = "ModuleNotFoundError: No module named 'yaml'"
TRACEBACK = f'Traceback (most recent call last):\n  File "app.py", line 2, in export\n{ERROR}\n'
DEAD_THREAD = {"record": json.dumps({"thread": "export", "error": ERROR, "traceback": TRACEBACK}) + "\n"}
A_THREAD_DIES = 'cat "${0%/*}/record" >> "$FREEZER_TRACE_DIR/$$.errors"'


def test_an_exception_that_ends_a_thread_fails_the_case_although_nothing_was_printed(tmp_path):
    result = verdict(make_bundle(tmp_path, A_THREAD_DIES, Case("run"), files=DEAD_THREAD))
    assert (result.outcome, "PyYAML" in result.fix, ERROR in result.stderr) == ("failed", True, True)


@pytest.mark.parametrize(
    ("script", "case"),
    [
        (A_THREAD_DIES, Case("run", allow_thread_errors=True)),
        (f"trap '{A_THREAD_DIES}; exit' TERM; sleep 30 & wait", Case("run", stays_up=0.1)),
    ],
    ids=["allowed", "caused by the stop"],
)
def test_an_exception_in_a_thread_that_does_not_count(tmp_path, script, case):
    assert verdict(make_bundle(tmp_path, script, case, files=DEAD_THREAD)).outcome == "passed"


@pytest.mark.parametrize("cases", [(), (Case("help", ("--help",)),), (Case("version", ("train", "-V")),)])
def test_a_mere_start_is_never_called_a_pass(tmp_path, capsys, monkeypatch, cases):
    bundle = str(make_bundle(tmp_path / "app", "true", *cases))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    assert main(["smoke", bundle, "--junit", str(tmp_path / "junit"), "--html", str(tmp_path / "page")]) == 0
    text = capsys.readouterr().out
    assert "STARTED" in text and "real job was not tested" in text
    page = (tmp_path / "page").read_text(encoding="utf-8").partition("</style>")[2]
    assert "passed" not in f"{text} {page} {(tmp_path / 'summary').read_text()}".lower().replace(tmp_path.name, "")
    assert ElementTree.parse(tmp_path / "junit").find(".//testcase/skipped") is not None
    main(["smoke", bundle, "--json"])
    assert [case["outcome"] for case in json.loads(capsys.readouterr().out)["cases"]] == ["started"]


def test_an_option_with_a_value_is_real_work(tmp_path):
    assert smoke(make_bundle(tmp_path, "true", Case("run", ("-h", "host"))), SmokeOptions(), Progress()).ran_job


def test_a_command_that_no_case_runs_is_started(tmp_path):
    interpreter = """! grep -q '"command": "export"' "$3" """
    bundle = make_bundle(tmp_path, "true", Case("run"), interpreter=interpreter, commands={"export": "export"})
    os.link(bundle / "app", bundle / "export")
    results = smoke(bundle, SmokeOptions(), Progress()).cases
    assert [(case.name, case.outcome) for case in results] == [("run", "passed"), ("start export", "failed")]


def test_a_bundle_of_the_first_protocol_runs_no_trial(tmp_path):
    assert verdict(make_bundle(tmp_path / "a", "true", interpreter="false", protocol=1)).outcome == "started"
    crashed = verdict(make_bundle(tmp_path / "b", "kill -SEGV $$", Case("run"), protocol=1))
    assert (crashed.outcome, crashed.bisection, "older freezer" in crashed.notes[-1]) == ("crashed", None, True)


@needs_namespaces
@pytest.mark.parametrize(
    ("script", "outcome"),
    [
        ("cat limit.txt", "failed"),
        ("cat limit.txt || echo 0.5", "failed"),
        ('cat "${0%/*}/limit.txt"', "passed"),
        ("cat *.txt", "passed"),  # it searches for its inputs
    ],
)
def test_an_app_has_to_find_its_files_from_any_folder(tmp_path, script, outcome):
    files = {"limit.txt": "0.9", f"{CASE_FILES}/0/input.txt": "7"}
    bundle = make_bundle(tmp_path, script, Case("run", files=("input.txt",)), files=files)
    manifest = json.loads((bundle / "freezer-manifest.json").read_text())
    entry = {"size": 3, "sha256": "0" * 64, "layer": "program", "owner": "app"}
    manifest["files"] = {"limit.txt": entry, "app": entry | {"owner": "freezer"}}
    (bundle / "freezer-manifest.json").write_text(json.dumps(manifest))
    result = verdict(bundle)
    assert (result.outcome, result.needs_bundle_folder) == (outcome, outcome == "failed")


def test_a_pass_is_remembered_for_the_same_bytes_until_a_case_fails(tmp_path):
    built = SmokeOptions(sources=tmp_path)
    bundle = make_bundle(tmp_path / "app", "true", Case("one"), Case("two"), version=tmp_path.as_posix())
    smoke(bundle, SmokeOptions(case="one", sources=tmp_path), Progress())
    smoke(bundle, SmokeOptions(), Progress())  # its files are not those that its manifest lists
    assert recorded_pass(bundle) is None
    smoke(bundle, built, Progress())
    assert [(case.name, case.outcome) for case in recorded_pass(bundle).cases] == [("one", "passed"), ("two", "passed")]
    assert recorded_pass(make_bundle(tmp_path / "other", "true", Case("one"), Case("two"))) is None
    (bundle / "app").write_text("#!/bin/sh\nfalse")
    smoke(bundle, built, Progress())
    assert recorded_pass(bundle) is None


def test_one_run_gets_the_users_arguments_and_files_and_changes_none(tmp_path, monkeypatch, capsys):
    script = 'cat "$1" "${2#--more=}"; seq 40; echo changed > "$1"; echo "[$3]"'
    bundle = make_bundle(tmp_path / "app", script, Case("run", stdout_contains="never"))
    monkeypatch.chdir(write(tmp_path / "work", {"in/a.txt": "first\n", "b.txt": "second\n"}))
    assert main(["smoke", str(bundle), "--", "in/a.txt", f"--more={tmp_path}/work/b.txt", "--json"]) == 0
    text = capsys.readouterr().out
    assert [words for words in ("first", "second", "[--json]") if words not in text] == []
    assert (tmp_path / "work/in/a.txt").read_text() == "first\n"
    assert main(["smoke", str(bundle), "--"]) == 1
    assert main(["smoke", str(bundle), "--", "../app"]) == 2
    assert main(["smoke", str(bundle), "stray"]) == 2


def test_one_run_can_borrow_a_cases_variables(tmp_path, capsys):
    bundle = make_bundle(tmp_path, 'echo "$MODE $1"', Case("run", ("old",), env={"MODE": "quick"}, stdout="never"))
    assert main(["smoke", str(bundle), "--case", "run", "--", "new"]) == 0
    assert "quick new" in capsys.readouterr().out


def test_every_trial_is_masked_and_within_the_budget(tmp_path, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", "made-up-0123456789")
    leaky = make_bundle(tmp_path / "a", "echo refused made-up-0123456789 >&2; false", Case("run"))
    result = Trials().check("leaky", lambda: leaky)
    assert "<SERVICE_TOKEN>" in result.cause and "made-up" not in repr(result)
    slow = make_bundle(tmp_path / "b", "sleep 60", Case("run"))
    with pytest.raises(OutOfTime):
        Trials(budget=1).check("slow", lambda: slow)
