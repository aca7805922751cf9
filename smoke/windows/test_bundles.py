"""Bundles for Windows: built, run, verified and built again."""

import os
import shutil
import sys

import pytest

from smoke.projects import capture, printed

# Name and version are in the executable, so with those of recipes/hello the backend runs once for all.
RECIPE = """
    [app]
    name = "hello"
    version = "1.0.0"
    entry = "app.py"
    {more}

    [[smoke]]
    name = "run"
    stdout-contains = "{expected}"
"""
WORKERS = """
    import concurrent.futures, multiprocessing, subprocess, sys

    def square(number):
        return number * number

    if __name__ == "__main__":
        with multiprocessing.Pool(2) as pool:
            first = sum(pool.map(square, range(4)))
        with concurrent.futures.ProcessPoolExecutor(1) as executor:
            second = executor.submit(square, 7).result()
        third = subprocess.check_output([sys.executable, "-m", "json.tool"], input="3", text=True).strip()
        print("results", first, second, third)
"""
STANDARD_LIBRARY = """
    import asyncio, bz2, ctypes.wintypes, decimal, hashlib, lzma, sqlite3, ssl, sysconfig, tkinter, os, uuid
    import xml.etree.ElementTree

    ssl.create_default_context()
    asyncio.run(asyncio.sleep(0))
    assert os.path.isfile(os.path.join(sysconfig.get_path("stdlib"), "os.py"))
    print("sum", sqlite3.connect(":memory:").execute("select 1 + 1").fetchone()[0], tkinter.Tcl().eval("expr 2 + 2"))
"""


def run_alone(bundle, *arguments, **variables):
    """Without PATH, where the build machine's Python could lend a DLL."""
    env = {"SYSTEMROOT": os.environ["SYSTEMROOT"], "LOCALAPPDATA": str(bundle.folder.parent), **variables}
    return capture([bundle.folder / bundle.manifest["executable"], *arguments], env=env)


def demo(project, app, expected="", more=""):
    return project.write({"recipe.toml": RECIPE.format(more=more, expected=expected), "app.py": app})


def test_hello(project, backend):
    bundle = project.copy("recipes/hello").build("--backend", backend, "--locked")
    assert project.freezer("smoke", bundle.folder).status == 0
    assert project.freezer("verify", bundle.folder).status == 0
    assert not list(bundle.folder.rglob("sitecustomize*"))

    moved = shutil.move(bundle.folder, project.folder / "my äpp 中")
    assert "Hello, wörld!" in printed(run_alone(type(bundle)(moved), "wörld", PYTHONIOENCODING="utf-8"))
    (moved / "_internal/Lib/os.py").write_text("")
    assert project.freezer("verify", moved).status == 1


@pytest.mark.usefixtures("prelocked")
def test_spawned_workers(project, backend):
    demo(project, WORKERS, "results 14 49 3").build("--backend", backend)


@pytest.mark.usefixtures("prelocked")
def test_standard_library_has_its_dlls(project, backend):
    bundle = demo(project, STANDARD_LIBRARY, "sum").build("--backend", backend, "--no-smoke")
    assert printed(run_alone(bundle)) == "sum 2 4\n"


@pytest.mark.usefixtures("prelocked")
def test_only_a_crash_leaves_a_log(project):
    project.write({"faulty.py": "import faulthandler\nfaulthandler._read_null()\n"})
    bundle = demo(project, "import sys\nif sys.argv[1:]:\n    import faulty\n", "x").build("--no-smoke")
    logs = bundle.folder.parent / "hello/state"
    printed(run_alone(bundle))
    assert not list(logs.iterdir())

    assert run_alone(bundle, "crash").returncode == 0xC0000005
    printed(run_alone(bundle))
    (log,) = logs.iterdir()
    assert "while importing faulty" in printed(capture([sys.executable, "-m", "freezer", "explain", log]))


@pytest.mark.usefixtures("prelocked")
def test_windowed_app_and_a_rebuild_that_keeps_its_output(project):
    app = "import pathlib, sys\nprint('unseen')\npathlib.Path(__file__).with_name('out.txt').write_text('{}')\n"
    bundle = demo(project, app.format("first"), "x", "console = false").build("--no-smoke")
    printed(run_alone(bundle))
    project.write({"app.py": app.format("second")}).build("--no-smoke")
    assert (bundle.folder / "out.txt").read_text() == "first"
    printed(run_alone(bundle))
    assert (bundle.folder / "out.txt").read_text() == "second"
