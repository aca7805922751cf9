"""Crashes under an emulator, caught and bisected from Linux."""

from dataclasses import replace

import pytest

from freezer.base.progress import Progress
from freezer.crash import supervise
from freezer.workflows.smoke import SmokeOptions, smoke
from smoke.cross.test_bundles import ARM, ONEFILE, WINDOWS, demo, only_case
from smoke.projects import capture, printed

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("prelocked")]

APP = "import json, before, faulty, after\nprint('done')"
BYSTANDERS = {"before.py": "", "after.py": ""}
NULL_POINTER = "__declspec(dllexport) void *PyInit_faulty(void) { void **volatile nowhere = 0; return *nowhere; }"


@pytest.mark.parametrize("more", ["", ONEFILE], ids=["folder", "onefile"])
def test_an_extension_that_reads_a_null_pointer(project, tmp_path, more):
    (tmp_path / "faulty.c").write_text(NULL_POINTER)
    printed(capture(["x86_64-w64-mingw32-gcc", "-shared", "-o", project.folder / "faulty.pyd", tmp_path / "faulty.c"]))
    case = only_case(demo(project.write(BYSTANDERS), APP, "done", more=more).try_build("--platform", WINDOWS))
    assert (case["outcome"], case["emulator"], case["culprits"]) == ("crashed", "wine", ["faulty"]), case
    crash = case["crash"]
    assert (crash["signal"], crash["library_path"]) == ("EXCEPTION_ACCESS_VIOLATION", "faulty.pyd"), crash
    assert "may be Wine's" in str(case)


@pytest.mark.parametrize(("platform", "signal"), [(WINDOWS, "EXCEPTION_ACCESS_VIOLATION"), (ARM, "SIGSEGV")])
def test_a_module_that_reads_a_null_pointer(project, platform, signal):
    project.write(BYSTANDERS | {"faulty.py": "import ctypes\nctypes.string_at(0)"})
    case = only_case(demo(project, APP, "done").try_build("--platform", platform))
    assert (case["outcome"], case["culprits"], case["crash"]["signal"]) == ("crashed", ["faulty"], signal), case
    assert "faulty.py" in str(case["crash"]["python_stack"])


def test_a_hang_under_wine_shows_where(project):
    demo(project, "import time\ndef wait():\n    time.sleep(600)\nwait()", more="timeout = 20")
    case = only_case(project.try_build("--platform", WINDOWS, "--no-bisect"))
    assert case["outcome"] == "hung" and "wait" in str(case["crash"]["python_stack"]), case


def test_a_wine_that_fails_to_start_is_started_again(project, monkeypatch):
    bundle = demo(project, "print('done')", "done").build("--platform", WINDOWS, "--no-smoke")
    failing = [("/bin/sh", "-c", "exit 1")]
    monkeypatch.setattr(
        "freezer.smoke.emulated.supervise",
        lambda launch: supervise(replace(launch, command=failing.pop()) if failing else launch),
    )
    assert smoke(bundle.folder, SmokeOptions(), Progress()).cases[0].outcome == "passed" and not failing
