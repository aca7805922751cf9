"""Executables for Windows, made of a stand-in for each program; smoke/ runs the real ones."""

from types import SimpleNamespace

import pefile
import pytest

from freezer.build import program
from freezer.build.backends.base import Requests
from freezer.build.backends.nuitka import Nuitka
from freezer.build.plan import Part
from freezer.build.program import ProgramMaker, Source
from freezer.recipe import load_recipe
from freezer.target import LINUX_X86_64, WINDOWS_X86_64, Target
from freezer.target.windows import resources
from tests.build.folders import write
from tests.target.windows.pe_files import write_pe
from tests.target.windows.test_icons import ICON


@pytest.fixture
def maker_for(tmp_path, cache, monkeypatch):
    plain = write_pe(tmp_path / "tools/python.exe", is_dll=False)
    interpreter = SimpleNamespace(executable=plain)
    toolchain = SimpleNamespace(
        target=Target(WINDOWS_X86_64, "3.11"), host=LINUX_X86_64, versions={}, interpreter=interpreter, program=None
    )
    monkeypatch.setattr(program, "bootloader_executable", lambda job, *_: job.appearance.apply(plain.read_bytes()))
    monkeypatch.setattr(program, "base_library", lambda job: write(job.work, {"base": ""})["base"])

    def make(text):
        (tmp_path / "view.ico").write_bytes(ICON)
        write(tmp_path, {"app.py": "", "recipe.toml": f'[app]\nname = "demo"\nentry = "app.py"\n{text}'})
        return ProgramMaker(cache, load_recipe(tmp_path / "recipe.toml", "windows"), toolchain, "", list, list, print)

    return make


def looks(part, path):
    """Its description, whether it opens a console, and whether it has an icon."""
    image = pefile.PE(part.files[path].source)
    strings = image.FileInfo[0][0].StringTable[0].entries
    assert strings[b"ProductName"] == b"demo"
    has_icon = resources.Key(resources.ICON_GROUP) in resources.read_resources(bytes(image.__data__))
    return strings[b"FileDescription"].decode(), image.OPTIONAL_HEADER.Subsystem == 3, has_icon


def test_each_command_has_its_own_console_and_icon_and_so_has_its_python(maker_for):
    maker = maker_for(
        '[app.commands]\ntool = "app.py"\nview = { entry = "app.py", console = false, icon = "view.ico" }'
    )
    made = maker.launchers()
    plain = "_internal/python.exe"
    assert made.interpreters == {"demo.exe": plain, "tool.exe": plain, "view.exe": "_internal/view-app.exe"}
    assert looks(made.part, "view.exe") == looks(made.part, "_internal/view-app.exe") == ("view", False, True)
    assert looks(made.part, "demo.exe") == looks(made.part, plain) == ("demo", True, False)
    assert (looks(made.part, "tool.exe"), maker.windowed) == (("tool", True, False), ("view.exe",))


def test_a_command_line_beside_a_windowed_app_keeps_its_console(maker_for):
    made = maker_for('console = false\n[app.commands]\ncli = { entry = "app.py", console = true }').launchers()
    has_console = {name: looks(made.part, python)[1] for name, python in made.interpreters.items()}
    assert has_console == {"demo.exe": False, "cli.exe": True}


def test_a_backends_option_makes_an_app_windowed_too(maker_for):
    assert maker_for('[build]\npyinstaller-args = ["--windowed"]').windowed == ("demo.exe",)


def test_options_for_windows_do_not_stop_a_build_for_linux(maker_for):
    maker = maker_for(
        'console = false\n[build]\nbackend = "nuitka"\nnuitka-args = ["--windows-icon-from-ico=absent.png"]'
    )
    maker.toolchain.target = Target(LINUX_X86_64, "3.11")
    assert maker.appearances == {"demo": None} and "no effect" in maker.requests.warnings[0]
    assert maker.windowed == ("demo",)


def test_a_choice_of_compiler_that_a_cross_build_cannot_follow_is_named(maker_for):
    (warning,) = maker_for('[build]\nbackend = "nuitka"\nnuitka-args = ["--msvc=latest"]').requests.warnings
    assert "--msvc=latest" in warning


def test_a_file_that_a_glob_in_the_arguments_finds_is_never_stale(maker_for, tmp_path):
    recipe = '[build]\nbackend = "nuitka"\nnuitka-args = ["--include-data-files=*.json=conf/"]'
    write(tmp_path, {"a.json": "1"})
    before = maker_for(recipe).launchers().part.files
    write(tmp_path, {"a.json": "2", "b.json": ""})
    after = maker_for(recipe).launchers().part.files
    assert after.keys() - before.keys() == {"conf/b.json"}
    assert after["conf/a.json"].sha256 != before["conf/a.json"].sha256


@pytest.mark.parametrize(
    ("variable", "options", "level"), [("", [], 0), ("x", [], 1), ("7", [], 2), ("", ["-O"], 1), ("1", ["-OO"], 2)]
)
def test_the_level_of_optimization_is_the_one_that_python_will_have(maker_for, monkeypatch, variable, options, level):
    monkeypatch.setattr(ProgramMaker, "requests", Requests(python_options=options))
    assert maker_for(f'env = {{ PYTHONOPTIMIZE = "{variable}" }}').optimize == level


def test_modules_are_compiled_again_only_when_they_or_a_file_in_the_arguments_change(maker_for, tmp_path, monkeypatch):
    runs = []

    def compile_library(self, job, name, sources):
        runs.append(name)
        return write(job.work, {"library": ""})["library"]

    def runs_after(files, sha256="same"):
        write(tmp_path, files)
        maker = maker_for('[build]\nbackend = "nuitka"\nnuitka-args = ["--user-plugin=plugin.py"]')
        maker.plan_library(Part(), "", "app", {"app.py": Source("app.py", tmp_path / "app.py", sha256)})
        return len(runs)

    monkeypatch.setattr(Nuitka, "compile_library", compile_library)
    assert runs_after({"plugin.py": "1"}) == 1
    assert runs_after({"other.py": "1"}) == 1
    assert runs_after({"plugin.py": "2"}) == 2
    assert runs_after({}, "edited") == 3
