"""After any sequence of edits, a warm build equals a cold one byte for byte."""

import os
import random
import subprocess

import pytest

from freezer.base.errors import UsageError
from freezer.manifest import read_manifest
from tests.build.folders import write
from tests.lock.hub import serving_hub
from tests.lock.world import project, wheel

SEED, SEQUENCES = 1, 4

# It reads a file outside the project and a variable, and takes the version from a module.
BACKEND = """
import os, pathlib, runpy, zipfile

def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    version = runpy.run_path("mine/version.py")["VERSION"]
    name, info = f"mine-{version}-py3-none-any.whl", f"mine-{version}.dist-info"
    with zipfile.ZipFile(pathlib.Path(wheel_directory, name), "w") as wheel:
        for file in sorted(pathlib.Path("mine").rglob("*.*")):
            wheel.write(file)
        wheel.writestr("mine/labels.txt", pathlib.Path("../labels.txt").read_text())
        wheel.writestr("mine/flavour.txt", os.environ["FLAVOUR"])
        needs = "".join(f"Requires-Dist: {line}\\n" for line in pathlib.Path("needs.txt").read_text().split())
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\\nName: mine\\nVersion: {version}\\n{needs}")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(f"{info}/RECORD", "".join(f"{path},,\\n" for path in [*wheel.namelist(), f"{info}/RECORD"]))
    return name
"""
PROJECT = {
    "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
    "backend.py": BACKEND,
    "needs.txt": "alpha==1",
    "../labels.txt": "old",
    ".gitignore": "*.local\n",
    "app.py": "import alpha, helper, mine\n",
    "helper.py": "VALUE = 'old'\n",
    "mine/__init__.py": "",
    "mine/version.py": "VERSION = (\n    '1.0'\n)\n",
    "mine/weights.bin": "old",
    "mine/tool.sh": "#!/bin/sh\n",
    "mine/table.local": "ignored",
    "data/a.txt": "old",
    "data/run.sh": "#!/bin/sh\n",
}
TABLES = 'project = "."\n[[data]]\nsource = "data"\n[[data]]\nhub = "org/model"\ntarget = "model"\n'


def git(machine, *arguments):
    subprocess.run(["git", *arguments], cwd=machine.app, check=True, capture_output=True)


def replace_unseen(path, old, new):
    """As `cp -p` does, with the size and the time kept."""
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


def cached_config(machine):
    (path,) = machine.root.glob("hub/*/snapshots/*/config.json")
    path.chmod(0o644)
    return path


EDITS = {
    "a module": lambda m: replace_unseen(m.app / "helper.py", "old", "new"),
    "a file of the wheel": lambda m: replace_unseen(m.app / "mine/weights.bin", "old", "new"),
    "a data file": lambda m: replace_unseen(m.app / "data/a.txt", "old", "new"),
    "a mode in the wheel": lambda m: (m.app / "mine/tool.sh").chmod(0o755),
    "a mode in the data": lambda m: (m.app / "data/run.sh").chmod(0o755),
    "a rename": lambda m: (m.app / "mine/__init__.py").rename(m.app / "mine/renamed.py"),
    "git add": lambda m: git(m, "add", "--force", "mine/table.local"),
    "a file outside": lambda m: replace_unseen(m.app / "../labels.txt", "old", "new"),
    "the version": lambda m: replace_unseen(m.app / "mine/version.py", "1.0", "2.0"),
    "a dependency": lambda m: replace_unseen(m.app / "needs.txt", "==1", "==2"),
    "a new import": lambda m: write(m.app, {"more.py": "import tkinter, alpha_extra\n"}),
    "new data": lambda m: write(m.app, {"data/more/b.txt": "new"}),
    "a variable": lambda m: m.setenv("FLAVOUR", "new"),
    "the hub's cache": lambda m: replace_unseen(cached_config(m), "1", "2"),
}


@pytest.fixture
def hub(machine, monkeypatch):
    for state in serving_hub(machine.root, monkeypatch):
        state.models = {"org/model": {"config.json": '{"size": 1}'}}
        yield


def built(machine, name):
    bundle = machine.build(name).bundle
    return {
        path.relative_to(bundle).as_posix(): (path.stat().st_mode, path.is_file() and hash(path.read_bytes()))
        for path in bundle.rglob("*")
    }


@pytest.mark.usefixtures("hub")
@pytest.mark.parametrize("sequence", range(SEQUENCES))
def test_a_warm_build_equals_a_cold_one(machine, sequence):
    for version in "12":
        wheel(machine.wheels, "alpha", version, extra_files={"alpha_extra.py": ""})
    write(machine.app, PROJECT)
    machine.recipe(more=TABLES)
    machine.setenv("FLAVOUR", "old")
    git(machine, "init")
    before = built(machine, "warm")

    for number, edit in enumerate(random.Random(SEED).sample(list(EDITS), len(EDITS))[sequence::SEQUENCES]):
        EDITS[edit](machine)
        if edit == "the hub's cache":  # the lock decides a model's contents
            for name in ("warm", f"cold-{number}"):
                with pytest.raises(UsageError, match=r"config\.json"):
                    machine.build(name)
            replace_unseen(cached_config(machine), "2", "1")
            continue
        warm = built(machine, "warm")
        assert warm == built(machine, f"cold-{number}"), edit
        assert warm != before, edit
        before = warm


def test_the_manifest_has_the_version_that_a_requirements_folder_builds_now(machine):
    wheel(machine.wheels, "alpha", "1")
    backend = project(machine.app / "lib") / "backend.py"
    machine.lock(machine.recipe(["./lib"]))
    backend.write_text(backend.read_text().replace("1.0", "1.1"))
    packages = read_manifest(machine.build().bundle).packages
    assert {each.name: each.version for each in packages} == {"alpha": "1", "mine": "1.1"}
