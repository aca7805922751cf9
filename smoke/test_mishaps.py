"""Builds that meet a missing tool, an interruption, a folder in the way or an awkward path."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from smoke.projects import FREEZER, Project, printed

HELLO = {"app.py": "print('hello')", "recipe.toml": '[app]\nname = "hello"\nentry = "app.py"\n'}


@pytest.mark.parametrize(
    ("tool", "present", "named"),
    [
        ("pyinstaller", [], "binutils"),
        ("nuitka", ["gcc"], "binutils"),
        ("nuitka", ["strip", "readelf", "objdump", "objcopy"], "C compiler"),
    ],
)
def test_a_missing_tool_is_reported_before_any_long_step(
    project: Project, tmp_path: Path, tool: str, present: list[str], named: str
) -> None:
    programs = tmp_path / "bin"
    programs.mkdir()
    for name in present:
        (programs / name).symlink_to(shutil.which(name))
    variables = {"PATH": str(programs), "CC": "", "FREEZER_CACHE_DIR": str(tmp_path / "cache")}
    outcome = project.write(HELLO).try_build("--backend", tool, env=variables)
    assert outcome.status == 3
    assert named in outcome.error
    assert sorted(os.listdir(project.folder)) == sorted(HELLO)
    assert {path.name for path in tmp_path.glob("cache/*")} <= {"CACHEDIR.TAG", "leases"}


@pytest.mark.usefixtures("prelocked")
def test_ctrl_c_ends_the_backend_and_leaves_the_bundle_before(project: Project, tmp_path: Path) -> None:
    bundle = project.write(HELLO).build()
    # An argument that no earlier run had makes the backend run again.
    arguments = f'[build]\npyinstaller-args = ["--exclude-module=m{time.time_ns()}"]'
    project.write({"app.py": "print('edited')", "recipe.toml": HELLO["recipe.toml"] + arguments})
    command = [*FREEZER, "build", "recipe.toml", "--json"]
    with subprocess.Popen(command, cwd=project.folder, stdout=subprocess.PIPE) as build:
        tool, command = wait_for_child(build, "--distpath")
        build.send_signal(signal.SIGINT)
        report = json.loads(build.communicate()[0])
    assert (build.returncode, report["ok"]) == (130, False)
    assert not tool.is_running()
    assert not Path(command[command.index("--distpath") + 1]).parents[1].exists()
    assert printed(bundle.run()) == "hello\n"
    assert set(os.listdir(project.folder / "dist")) <= {"hello", ".symbols"}


def wait_for_child(build: subprocess.Popen[bytes], argument: str) -> tuple[psutil.Process, list[str]]:
    while build.poll() is None:
        try:
            for child in psutil.Process(build.pid).children():
                if argument in (command := child.cmdline()):
                    return child, command
        except psutil.Error:
            continue
        time.sleep(0.02)
    pytest.fail("The build ended before the backend ran.")


def test_a_folder_that_freezer_did_not_make_is_refused(project: Project) -> None:
    outcome = project.write({**HELLO, "dist/hello/thesis.txt": "years of work"}).try_build()
    assert outcome.status == 2
    assert "did not make it" in outcome.error
    assert os.listdir(project.folder / "dist/hello") == ["thesis.txt"]


def test_a_file_in_the_place_of_dist_is_refused(project: Project) -> None:
    outcome = project.write({**HELLO, "dist": "notes"}).try_build()
    assert (outcome.status, (project.folder / "dist").read_text()) == (2, "notes")
    assert "not a folder" in outcome.error


@pytest.mark.usefixtures("prelocked")
def test_an_entry_function_that_does_not_exist_fails_the_start_check(project: Project) -> None:
    recipe = HELLO["recipe.toml"].replace("app.py", "app:mian")
    outcome = project.write({"recipe.toml": recipe, "app.py": "def main(): pass"}).try_build()
    assert outcome.status == 1
    assert "mian" in outcome.report["cases"][0]["cause"]


def test_awkward_paths_and_encodings(tmp_path: Path, backend: str) -> None:
    recipe = "[app]\nname = 'odd'\nentry = 'my app\\mäin.py'\n[[data]]\nsource = 'my app\\dätä'\n[[smoke]]\n"
    app = "import pathlib, hélper\nprint(hélper.VALUE, (pathlib.Path(__file__).parent / 'dätä/ü.txt').read_text())\n"
    project = Project(tmp_path / "it's a $prøject [1] 100%").write(
        {
            "recipe.toml": recipe.replace("\n", "\r\n").encode("utf-8-sig"),
            "my app/mäin.py": app.replace("\n", "\r\n").encode("utf-8-sig"),
            "my app/hélper.py": "# coding: latin-1\nVALUE = 'é'".encode("latin-1"),
            "my app/dätä/ü.txt": "found",
        }
    )
    bundle = project.build("--backend", backend, "--dist", tmp_path / "öut put/deep")
    assert printed(bundle.run()) == printed(bundle.run_bare()) == "é found\n"
