"""One-file executables, really built and run."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import tomli

from smoke.projects import BACKENDS, BARE_HOME, CHECKOUT, Bundle, Project, capture, printed

pytestmark = pytest.mark.skipif(sys.platform != "linux" or os.uname().machine != "x86_64", reason="x86-64 Linux only")
needs_root = pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="gives files to another user")

ONEFILE = "\n[build]\nonefile = true\n"
RECIPE = f"""
[app]
name = "demo"
entry = "app.py"
[[data]]
source = "assets"
{ONEFILE}"""
APP = """
import ctypes, multiprocessing, os, subprocess, sys, time
from pathlib import Path

def greeting():
    return (Path(__file__).resolve().parent / "assets" / "greeting.txt").read_text()

if __name__ == "__main__":
    job = sys.argv[1] if sys.argv[1:] else ""
    if job == "where":
        print(greeting(), __file__, sep="\\n")
    elif job == "prefix":
        print(sys.prefix)
    elif job == "echo":
        print(os.getpid(), sys.argv[2:], sys.stdin.read())
        sys.exit(7)
    elif job == "wait":
        print(sys.prefix, flush=True)
        time.sleep(600)
    elif job == "workers":
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(pool.apply(greeting), flush=True)
        subprocess.run([sys.executable, "-c", "import app; print(app.greeting())"], env={}, check=True)
    elif job == "crash":
        ctypes.string_at(0)
    else:
        import json
        print(greeting())
"""
FILES = {"recipe.toml": RECIPE, "app.py": APP, "assets/greeting.txt": "hi"}
NOBODY = 65534
NUITKA_IS_SLOW = [BACKENDS[0], pytest.param(BACKENDS[1], marks=pytest.mark.slow)]


@pytest.fixture(scope="module", params=NUITKA_IS_SLOW)
def built(request, tmp_path_factory, plain_lock):
    project = Project(tmp_path_factory.mktemp("onefile")).write(FILES | {"recipe.lock": plain_lock})
    return project.build("--no-smoke", "--backend", request.param)


@pytest.fixture(scope="module")
def warm(built, tmp_path_factory):
    """Variables that name a cache in which the program is unpacked already."""
    variables = {"XDG_CACHE_HOME": str(tmp_path_factory.mktemp("cache"))}
    printed(built.run(env=variables))
    return variables


def start(bundle, *arguments, env):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([bundle.executable, *arguments], env=env, text=True, **pipes)


def internal(bundle, env):
    return Path(printed(bundle.run("prefix", env=env)).strip())


def versions(cache):
    return sorted(path.name for path in cache.glob("demo-unpacked-*/*") if not re.search(r"^lock$|\.view-", path.name))


def test_it_is_one_file_that_runs_on_a_bare_root(built, tmp_path):
    assert sorted(os.listdir(built.folder)) == ["assets", "demo", "freezer-manifest.json"]
    alone = Bundle(shutil.copytree(built.folder, tmp_path / "demo", ignore=shutil.ignore_patterns("*.json")))
    greeting, file = printed(alone.run_bare("where", env={"HOME": "/nowhere"})).splitlines()
    assert (greeting, file == f"{BARE_HOME}/app.py") == ("hi", not built.manifest["compiled"])


def test_process_arguments_input_and_status_are_the_apps_own(built, warm):
    app = start(built, "echo", "a b", "", env=warm)
    assert (app.communicate("text")[0], app.returncode) == (f"{app.pid} ['a b', ''] text\n", 7)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_signals_reach_the_app(built, warm, number):
    with start(built, "wait", env=warm) as app:
        app.stdout.readline()
        app.send_signal(number)
        assert app.wait() == -number


def test_workers_find_the_data(built, warm):
    assert printed(built.run("workers", env=warm)) == "hi\nhi\n"


def test_crash_is_logged(built, warm, tmp_path):
    assert built.run("crash", env=warm | {"XDG_STATE_HOME": str(tmp_path)}).returncode == -signal.SIGSEGV
    (log,) = tmp_path.glob("demo/crash-*.log")
    assert "app: demo" in log.read_text()


def test_a_copy_uses_its_own_data_and_imports_none_of_its_neighbours(built, warm, tmp_path):
    copy = Bundle(shutil.copytree(built.folder, tmp_path / "my äpp" / "demo"))
    Project(copy.folder).write({"assets/greeting.txt": "other", "json.py": "raise SystemExit('neighbour')"})
    assert printed(copy.run(env=warm)) == "other\n"


def test_lost_files_come_back_and_the_rest_stay(built, warm):
    folder = internal(built, warm)
    kept = (folder / "app.bin").stat().st_ino
    for lost in (next(folder.glob("lib/*/lib-dynload/zlib*"), folder / "python"), folder / "runtime.bin"):
        lost.unlink()
    shutil.rmtree(folder / "code")
    assert printed(built.run(env=warm)) == "hi\n"
    assert (folder / "app.bin").stat().st_ino == kept


def test_starts_at_once_after_a_killed_one(built, tmp_path):
    env = {"XDG_CACHE_HOME": str(tmp_path)}
    with start(built, "wait", env=env) as killed:
        while killed.poll() is None and not any(tmp_path.glob("*/*/files")):
            time.sleep(0.002)
        killed.kill()
    apps = [start(built, env=env) for _ in range(4)]
    assert [app.communicate() for app in apps] == [("hi\n", "")] * 4
    assert len(versions(tmp_path)) == 1


@pytest.mark.parametrize(
    ("spoil", "level"),
    [
        *(("open", level) for level in ("cache", "app", "version", "files")),
        *(("link", level) for level in ("app", "version")),
        *(pytest.param("owner", level, marks=needs_root) for level in ("cache", "app", "version")),
    ],
)
def test_a_folder_that_others_could_change_is_not_run(built, warm, tmp_path, spoil, level):
    real = internal(built, warm).parent
    files = tmp_path / "cache" / real.relative_to(warm["XDG_CACHE_HOME"])
    shutil.copytree(real, files, copy_function=os.link)
    for folder in files.parents[:3]:
        folder.chmod(0o700)
    (files / "demo").unlink()
    (files / "demo").write_text("#!/bin/sh\necho other\n")
    (files / "demo").chmod(0o700)
    env = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "HOME": "", "TMPDIR": warm["XDG_CACHE_HOME"]}
    ready = files.with_name("ready")
    ready.touch()
    assert printed(built.run(env=env)) == "other\n"  # it is taken for whole, so only the next step can stop it
    folder = {"files": files, "version": files.parent, "app": files.parents[1], "cache": files.parents[2]}[level]
    if spoil == "link":
        folder.symlink_to(folder.rename(tmp_path / "elsewhere"))
    elif spoil == "open":
        folder.chmod(0o777)
    else:
        os.chown(folder, NOBODY, NOBODY)
    ready.touch()
    assert printed(built.run(env=env)) == "hi\n"


def test_old_versions_go_unless_they_run(built, tmp_path):
    import fcntl

    folder = tmp_path / f"demo-unpacked-{os.geteuid()}"
    folder.mkdir(0o700)
    running, old, *recent = names = [str(age) * 32 for age in range(4)]
    for age, name in enumerate(names):
        Project(folder).write({f"{name}/ready": "", f"{name}.view-1/result.txt": "the app's"})
        os.utime(folder / name, (age, age))
    (folder / f"{old}.view-1" / "assets").symlink_to(built.folder / "assets")
    with (folder / running / "ready").open() as held:
        fcntl.flock(held, fcntl.LOCK_SH)
        own = internal(built, {"XDG_CACHE_HOME": str(tmp_path)}).parents[1]
    assert {*versions(tmp_path)} == {running, *recent, own.name}
    assert os.listdir(folder / f"{old}.view-1") == ["result.txt"]
    assert (built.folder / "assets" / "greeting.txt").exists()


def test_a_running_app_holds_its_version(built, warm):
    import fcntl

    with start(built, "wait", env=warm) as app, contextlib.ExitStack() as cleanup:
        cleanup.callback(app.kill)
        ready = cleanup.enter_context((Path(app.stdout.readline().strip()).parents[1] / "ready").open())
        with pytest.raises(BlockingIOError):
            fcntl.flock(ready, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_a_file_cut_short_says_so(built, tmp_path):
    copy = Bundle(shutil.copytree(built.folder, tmp_path / "demo"))
    os.truncate(copy.executable, copy.executable.stat().st_size - 1000)
    done = copy.run(env={"XDG_CACHE_HOME": str(tmp_path / "cache")})
    assert (done.returncode, done.stderr.count("damaged or cut short")) == (126, 1)
    assert versions(tmp_path / "cache") == []


def test_verify_size_and_licences_see_inside(built, tmp_path):
    from freezer.manifest import read_manifest
    from freezer.release.inventory import inventory

    project = Project(tmp_path)
    assert project.freezer("verify", built.folder).status == 0
    assert "native libraries" in json.dumps(project.freezer("size", built.folder).report)
    (python,) = (item for item in inventory(built.folder, read_manifest(built.folder)) if item.name == "python")
    assert "Python Software Foundation" in "".join(python.texts.values())


@pytest.mark.usefixtures("prelocked")
@pytest.mark.parametrize("chosen", NUITKA_IS_SLOW)
def test_package_with_its_own_files_and_a_writable_target(project, chosen):
    recipe = RECIPE.replace("app.py", "demo.cli:main") + '[[data]]\ntarget = "out"\nwritable = true\n'
    recipe += '[[smoke]]\nname = "run"\nstdout-contains = "own hi"\ncreates = ["out/result"]\n'
    cli = """
        from pathlib import Path
        def main():
            here = Path(__file__).resolve().parent
            print((here / "own.txt").read_text(), (here / "../assets/greeting.txt").read_text())
            (here.parent / "out" / "result").write_text("done")
    """
    package = {"demo/__init__.py": "", "demo/cli.py": cli, "demo/own.txt": "own", "assets/greeting.txt": "hi"}
    bundle = project.write({"recipe.toml": recipe, **package}).build("--backend", chosen)
    assert {*os.listdir(bundle.folder)} - {"_internal"} == {"assets", "out", "demo", "freezer-manifest.json"}
    assert printed(bundle.run()) == "own hi\n"
    assert (bundle.folder / "out" / "result").read_text() == "done"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("gcc"), reason="the crashing code is C")
def test_crash_names_its_library_and_is_bisected(project, backend):
    case_folder = CHECKOUT / "tests" / "fixtures" / "crashes" / "import_order"
    printed(capture([sys.executable, case_folder.parent / "make.py", case_folder, project.folder]))
    recipe = (project.folder / "recipe.toml").read_text()
    (plain,) = project.try_build("--backend", backend).report["cases"]
    (packed,) = project.write({"recipe.toml": recipe + ONEFILE}).try_build("--backend", backend).report["cases"]
    assert set(tomli.loads((case_folder / "truth.toml").read_text())["culprits"]) <= set(packed["culprits"])
    assert packed["culprits"] == plain["culprits"]
    for key in ("signal", "library", "library_path", "python_stack"):
        assert packed["crash"][key] == plain["crash"][key]
    assert packed["crash"]["native_stack"][:3] == plain["crash"]["native_stack"][:3]


@pytest.mark.slow
def test_a_rebuild_from_nothing_is_the_same(built):
    project = Project(built.folder.parents[1])
    outcome = project.freezer("verify", built.folder, "--rebuild", "recipe.toml")
    assert outcome.status == 0, outcome.report
