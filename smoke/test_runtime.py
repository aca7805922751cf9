"""What works in a virtual environment works frozen, on a bare, read-only root."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from smoke.projects import BARE_HOME, Bundle, Project, printed

APP = """
    import importlib, importlib.metadata, json, multiprocessing, os, pickle, pkgutil, subprocess, sys, warnings
    from concurrent.futures import ProcessPoolExecutor

    class Point:
        x = 3

    def square(point):
        return point.x ** 2

    def workers():
        results = []
        for method in ("spawn", "forkserver", "fork"):
            with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
                results.append(pool.submit(square, Point()).result())
        return results

    def python(*arguments, **options):
        done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
        return done.stdout.strip() or done.returncode

    def command_line():
        os.mkdir("/tmp/extra")
        with open("/tmp/extra/added.py", "w") as file:
            file.write("import sys; print('added', *sys.argv[1:])")
        return [
            python("-uc", "import sys; print(sys.argv)", "-x"),
            python("-m", "json.tool", "--compact", input="[1, 2]"),
            python("/tmp/extra/added.py", "script"),
            python("-", input="print('stdin')"),
            python("-m", "added", env={**os.environ, "PYTHONPATH": "/tmp/extra"}),
            python("-W", "error", "-c", "import warnings; warnings.warn('x')"),
            python("/tmp/absent.py"),
        ]

    def plugins():
        import family
        point, = importlib.metadata.entry_points(group="demo")
        return [point.load()(), [module.name for module in pkgutil.iter_modules(family.__path__)], sys.from_pth]

    def unimported():
        return type(pickle.loads(b"cshapes\\nSquare\\n(tR.")).__module__

    def stdlib():
        import ssl, sqlite3, lzma, ctypes, decimal, reflection, sysconfig, zoneinfo, dis
        return [
            ssl.create_default_context().cert_store_stats()["x509_ca"] > 50,
            sqlite3.connect(":memory:").execute("select 6 * 7").fetchone()[0],
            reflection.SOURCE.startswith("def dumps"),
            os.path.isdir(sysconfig.get_path("purelib")),
            dis.stack_effect(dis.opmap["POP_TOP"]),
            "é".encode("cp932", "replace").decode(),
        ]

    def tcl():
        import tkinter
        return tkinter.Tcl().eval("expr {6 * 7}")

    def environment():
        names = python("-c", "import os; print(*os.environ)").split()
        search = subprocess.check_output('echo "$LD_LIBRARY_PATH"', shell=True, text=True).strip()
        return [search, [name for name in names if "PYI" in name or "NUITKA" in name], hasattr(sys, "frozen")]

    def host_paths():
        return [entry for entry in sys.path + python("-c", "import sys; print(*sys.path)").split() if "host" in entry]

    def warning():
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            import deprecated
        return os.path.basename(caught[0].filename)

    def again():
        return [python(sys.argv[0], "unimported"), subprocess.check_output(["greet", "a b"], text=True)]

    def detach():
        import io
        sys.stdout = io.TextIOWrapper(sys.stdout.detach(), encoding="utf-8")

    def failure():
        import shapes
        json.loads("{")

    def interrupt():
        import atexit
        atexit.register(print, "cleaned up")
        raise KeyboardInterrupt

    def daemon():
        os.closerange(3, 1 << 17)
        files = [open(f"record{number}", "w") for number in range(20)]
        for file in files:
            print("record", end="", file=file, flush=True)
        os.abort()

    def children():
        return [os.getpid(), any(name.isdigit() and name != "1" for name in os.listdir("/proc"))]

    def sqlite_library():
        import sqlite3
        return next(line.split(None, 5)[5] for line in open("/proc/self/maps") if "libsqlite3" in line)

    def foreign_hook():
        from importlib import machinery
        loaders = (machinery.SourceFileLoader, [".py"]), (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES)
        sys.path_hooks.insert(0, machinery.FileFinder.path_hook(*loaders))
        sys.path_importer_cache.clear()
        import shapes, family.from_app, family.from_wheel, package.inner
        return package.inner.NAME

    def late_hook():
        from importlib import machinery
        compiled = []
        class Loader(machinery.SourceFileLoader):
            def source_to_code(self, data, path):
                compiled.append(os.path.basename(path))
                return super().source_to_code(data, path)
        loaders = (Loader, [".py"]), (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES)
        sys.path_hooks.insert(-1, machinery.FileFinder.path_hook(*loaders))
        sys.path_importer_cache.clear()
        import colorsys, hooked
        return compiled

    def record():
        files = importlib.metadata.files("plugin")
        return [all(file.locate().exists() for file in files), "plugin/tests/test_a.py" in map(str, files)]

    def by_file():
        return python(__file__, "unimported")

    def crash():
        import faulty

    if __name__ == "__main__":
        print(json.dumps(globals()[sys.argv[1]]()))
"""
PLUGIN = {
    "family/from_wheel.py": "def name(): return 'entry point'",
    "plugin.pth": "import sys; sys.from_pth = 'pth'",
    "plugin-1.0.dist-info/entry_points.txt": """
        [demo]
        first = family.from_wheel:name
        [console_scripts]
        greet = greeting:main
    """,
    "plugin/tests/test_a.py": "",
    "greeting.py": "import sys\ndef main(): print('hello', sys.argv[1:])",
    "deprecated.py": "import warnings; warnings.warn('old', DeprecationWarning, stacklevel=2)",
}


@pytest.fixture(scope="module")
def bundle(tmp_path_factory, backend):
    project = Project(tmp_path_factory.mktemp("runtime"))
    requirements = [project.wheel("plugin", PLUGIN)]
    return project.write(
        {
            "app.py": APP,
            "reflection.py": "import inspect, json\nSOURCE = inspect.getsource(json.dumps)",
            "shapes.py": "class Square: pass",
            "hooked.py": "",
            "family/from_app.py": "",
            "package/__init__.py": "",
            "package/inner.py": "NAME = __name__",
            "faulty.py": "import ctypes\nctypes.string_at(0)",
            "assets/weights.txt": "1",
            "recipe.toml": f"""
                app = {{ name = "app", version = "1.2", entry = "app.py", ship-source = ["reflection", "hooked"] }}
                environment.requirements = {requirements}
                data = [{{ source = "assets", env = "ASSETS" }}]
            """,
        }
    ).build("--backend", backend)


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        ("workers", [9, 9, 9]),
        ("command_line", ["['-c', '-x']", "[1,2]", "added script", "stdin", "added", 1, 2]),
        ("plugins", ["entry point", ["from_app", "from_wheel"], "pth"]),
        ("unimported", "shapes"),
        ("stdlib", [True, 42, True, True, -1, "?"]),
        ("environment", ["/callers", [], False]),
        ("host_paths", []),
        ("warning", "app.py"),
        ("foreign_hook", "package.inner"),
        ("late_hook", ["hooked.py"]),
        ("record", [True, True]),
        ("by_file", '"shapes"'),
        ("again", ['"shapes"', "hello ['a b']\n"]),
    ],
)
def test_it_behaves_as_unfrozen(bundle, check, expected):
    hostile = {"LD_LIBRARY_PATH": "/callers", "PYTHONPATH": "/host/path", "PYTHONHOME": "/host/home"}

    assert json.loads(printed(bundle.run_bare(check, env=hostile))) == expected


@pytest.mark.parametrize("check", ["workers", "detach"])
def test_a_good_run_prints_no_error(bundle, check):
    done = bundle.run_bare(check)

    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.usefixtures("prelocked")
def test_the_stack_can_be_inspected_when_nothing_is_compiled(project, backend):
    recipe = 'app = { name = "app", entry = "app.py", ship-source = true }'
    project.write({"recipe.toml": recipe, "app.py": "import inspect\nprint(inspect.stack()[0].code_context)"})

    assert "inspect.stack()" in printed(project.build("--backend", backend, "--no-smoke").run())


def test_tkinter_brings_its_own_tcl(bundle):
    pytest.importorskip("tkinter")

    assert printed(bundle.run_bare("tcl")) == '"42"\n'


def test_a_traceback_starts_in_the_app_and_shows_library_lines(bundle):
    done = bundle.run_bare("failure")

    assert done.returncode == 1
    assert done.stderr.splitlines()[1].startswith(f'  File "{BARE_HOME}/app.py"')
    assert "return _default_decoder.decode(s)" in done.stderr
    assert done.stderr.splitlines()[-1].startswith("json.decoder.JSONDecodeError")


def test_an_interrupt_cleans_up_and_ends_by_its_signal(bundle):
    done = bundle.run("interrupt")

    assert (done.returncode, done.stdout) == (-signal.SIGINT, "cleaned up\n")


def test_missing_data_is_named_with_the_place_that_was_searched(bundle):
    done = bundle.run("unimported", env={"ASSETS": "/nowhere"})

    assert done.returncode == 1
    assert "the data 'assets' is missing: looked for /nowhere (from ASSETS)" in done.stderr


def test_a_crash_leaves_a_log_without_environment_values(bundle, tmp_path):
    env = {"XDG_STATE_HOME": str(tmp_path), "TOKEN": "hunter2"}
    printed(bundle.run("unimported", env=env))
    assert not any(tmp_path.iterdir())

    done = bundle.run("crash", env=env)

    assert done.returncode == -signal.SIGSEGV
    log = Path(re.search(r"The crash log is (.+)", done.stderr)[1])
    text = log.read_text()
    assert log.parent == tmp_path / "app"
    assert {"app: app 1.2", "packages: plugin==1.0", "importing: faulty"} <= set(text.splitlines())
    assert "in string_at" in text
    assert "hunter2" not in text
    explained = Project(tmp_path).freezer("explain", log)
    assert "faulty" in explained.report["findings"][0]["cause"]


def test_no_argument_makes_the_executable_run_other_code(bundle):
    done = subprocess.run(["python", "-c", "print('ran')"], executable=bundle.executable, capture_output=True)

    assert done.stdout == b""
    assert b"KeyError: '-c'" in done.stderr


def test_a_dump_never_goes_into_a_file_of_the_app(bundle, tmp_path):
    done = bundle.run("daemon", cwd=tmp_path)

    assert done.returncode == -signal.SIGABRT
    assert {path.read_text() for path in tmp_path.glob("record*")} == {"record"}


def test_as_process_1_it_has_no_child_and_still_dumps(bundle):
    assert printed(bundle.run_bare("children", as_process_1=True)) == "[1, false]\n"
    assert "in string_at" in bundle.run_bare("crash", as_process_1=True).stderr


def test_a_folder_with_a_colon_keeps_its_own_libraries(bundle, tmp_path):
    moved = Bundle(Path(shutil.copytree(bundle.folder, tmp_path / "10:30" / "app", copy_function=os.link)))

    assert json.loads(printed(moved.run("sqlite_library"))).startswith(str(moved.folder))


def test_a_locked_command_wins_over_the_hosts(bundle, tmp_path):
    (tmp_path / "greet").write_text("#!/bin/sh\necho the host")
    (tmp_path / "greet").chmod(0o755)

    assert "hello" in printed(bundle.run("again", env={"PATH": f"{tmp_path}:{os.defpath}"}))


def test_a_missing_interpreter_is_named(bundle, tmp_path):
    copy = Path(shutil.copytree(bundle.folder, tmp_path / "app", copy_function=os.link))
    (copy / bundle.manifest["python"]).unlink()

    assert "_internal/bin/python: No such file" in Bundle(copy).run().stderr


@pytest.mark.usefixtures("prelocked")
def test_a_virtual_environment_of_copies_uses_the_bundles_libraries(project):
    code = "import pyexpat, ssl; print('plug-in runs')"
    app = (
        f"import subprocess, venv\nvenv.create('plug')\nsubprocess.run(['plug/bin/python', '-c', {code!r}], check=True)"
    )
    recipe = 'app = { name = "host", entry = "app.py" }\nsmoke = [{ stdout-contains = "plug-in runs" }]'
    assert project.write({"app.py": app, "recipe.toml": recipe}).try_build().report["cases"][0]["outcome"] == "passed"
