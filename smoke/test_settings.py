"""What the settings of [app] and [build] do to the frozen app."""

import json

import pytest

from smoke.projects import BARE_HOME, Project, printed

pytestmark = pytest.mark.usefixtures("prelocked")

SURVEY = """
    import importlib, inspect, os, pkgutil, sys
    from importlib import resources
    from pathlib import Path

    def attempt(name):
        try:
            return importlib.import_module(name).VALUE
        except ImportError as error:
            return str(error)

    def main():
        import json
        from tool import readable

        print(json.dumps({
            "cwd": os.getcwd(),
            "env": [os.environ["GREETING"], os.environ["LEVEL"]],
            "arguments": sys.argv[1:],
            "data": [
                resources.files("tool").joinpath("words/en.txt").read_text(),
                pkgutil.get_data("tool", "words/en.txt").decode(),
                (Path(__file__).parent / "words/en.txt").read_text(),
            ],
            "included": Path("notes/read me.txt").read_text(),
            "source": inspect.getsource(readable),
            "imports": {name: attempt(name) for name in sys.argv[1:]},
        }))
        return 7
"""


def test_the_settings_of_a_package_named_like_its_executable(project: Project, backend: str) -> None:
    kept = project.wheel("kept", {"kept/__init__.py": "VALUE = 'kept'", "kept/heavy.py": "VALUE = 'heavy'"})
    unwanted = project.wheel("un_wanted", {"other.py": "VALUE = 'other'"})
    bundle = project.write(
        {
            "tool/__init__.py": "",
            "tool/cli.py": SURVEY,
            "tool/readable.py": "VALUE = 1\n",
            "tool/unimported.py": "VALUE = 'unimported'",
            "tool/private.py": "VALUE = 'private'",
            "tool/words/en.txt": "snow",
            "tests/test_tool.py": "",
            "notes/read me.txt": "noted",
            "notes/draft.md": "",
            "recipe.toml": f"""
                [app]
                name = "tool"
                version = "2.5.0"
                entry = "tool.cli:main"
                cwd = "bundle"
                env = {{ GREETING = "héllo", LEVEL = "default" }}
                include = ["notes/*.txt"]
                exclude = ["tool/private.py"]
                ship-source = ["tool.readable"]
                [environment]
                requirements = ["{kept}", "{unwanted}"]
                [build]
                exclude = ["kept.heavy", "Un-Wanted", "sqlite3"]
                [[smoke]]
                exit-code = 7
                stdout-contains = "noted"
            """,
        }
    ).build("--backend", backend)
    modules = ["tool.unimported", "tool.private", "kept", "kept.heavy", "other", "sqlite3"]
    done = bundle.run_bare(*modules, env={"LEVEL": "caller's"})
    assert done.returncode == 7, done.stderr
    seen = json.loads(done.stdout)
    imports = seen.pop("imports")
    assert seen == {
        "cwd": BARE_HOME,
        "env": ["héllo", "caller's"],
        "arguments": modules,
        "data": ["snow"] * 3,
        "included": "noted",
        "source": "VALUE = 1\n",
    }
    assert (imports["tool.unimported"], imports["kept"]) == ("unimported", "kept")
    assert imports["tool.private"] == "No module named 'tool.private'"
    assert all("[build] exclude" in imports[name] for name in ("kept.heavy", "other", "sqlite3")), imports
    manifest = bundle.manifest
    assert (manifest["version"], manifest["sources"]) == ("2.5.0", ["tool.readable"])
    assert not [place for place in manifest["files"] if place.endswith(("test_tool.py", "draft.md", "/kept/heavy.py"))]
    assert ("tool.unimported" in manifest["compiled"]) == (backend == "nuitka")


@pytest.mark.parametrize("root", ["", "src/"])
@pytest.mark.parametrize("entry", ["{root}shop/__main__.py", "shop", "shop.cli:Command.run"])
def test_each_kind_of_entry_in_each_layout(project: Project, root: str, entry: str) -> None:
    bundle = project.write(
        {
            f"{root}shop/__init__.py": "",
            f"{root}shop/price.txt": "12",
            f"{root}shop/__main__.py": "from shop.cli import Command\nif __name__ == '__main__': Command.run()",
            f"{root}shop/cli.py": """
                import os, pathlib, sys
                class Command:
                    def run():
                        print(pathlib.Path(__file__).with_name("price.txt").read_text(), os.getcwd(), *sys.argv[1:])
            """,
            "recipe.toml": f'[app]\nname = "till"\nentry = "{entry.format(root=root)}"',
        }
    ).build()
    assert printed(bundle.run_bare("--flag")) == "12 /tmp --flag\n"


@pytest.mark.usefixtures("prelocked")
def test_data_inside_a_package_named_like_its_executable(project: Project) -> None:
    files = {
        "tool/__init__.py": "",
        "tool/__main__.py": "import pathlib\nprint((pathlib.Path(__file__).parent / 'weights/a').read_text())",
        "tool/weights/a": "heavy",
        "recipe.toml": 'app = { name = "tool", entry = "tool" }\ndata = [{ source = "tool/weights" }]',
    }
    assert printed(project.write(files).build().run_bare()) == "heavy\n"


def test_compiled_modules_beside_a_script_in_a_package_have_both_their_names(project: Project) -> None:
    bundle = project.write(
        {
            "shop/__init__.py": "CURRENCY = 'EUR'",
            "shop/main.py": "import prices, shop.cli\nprint(shop.cli.TOTAL, shop.cli.__name__, prices.__name__)",
            "shop/cli.py": "from . import CURRENCY\nfrom .prices import PRICE\nTOTAL = f'{PRICE} {CURRENCY}'",
            "shop/prices.py": "PRICE = 12",
            "recipe.toml": '[app]\nname = "till"\nentry = "shop/main.py"',
        }
    ).build("--backend", "nuitka", "--no-smoke")
    assert printed(bundle.run_bare()) == "12 EUR shop.cli prices\n"


@pytest.mark.parametrize(
    ("setting", "shipped"), [('"auto"', ["app", "shown"]), ("true", ["app", "plain", "shown"]), ("false", [])]
)
def test_ship_source(project: Project, setting: str, shipped: list[str]) -> None:
    bundle = project.write(
        {
            "app.py": "import inspect, plain, shown\nprint(inspect.getsource(shown.f))",
            "shown.py": "def f(): pass\n",
            "plain.py": "",
            "recipe.toml": f'[app]\nname = "reader"\nentry = "app.py"\nship-source = {setting}',
        }
    ).build("--no-smoke")
    assert sorted(path.stem for path in bundle.folder.glob("*.py")) == shipped
    assert bundle.run_bare().stdout.strip() == ("def f(): pass" if shipped else "")


def test_pyinstaller_args(project: Project) -> None:
    project.write(
        {
            "app.py": """
                import pathlib, sys
                note = pathlib.Path(__file__).parent / "extra/note.txt"
                print(note.read_text(), sys.flags.utf8_mode, sys.warnoptions)
            """,
            "note.txt": "noted",
            "recipe.toml": """
                [app]
                name = "extras"
                entry = "app.py"
                [build]
                pyinstaller-args = ["--clean", "--add-data", "note.txt:extra", "--python-option", "X utf8",
                                    "--python-option", "W ignore"]
            """,
        }
    )
    assert printed(project.build().run_bare()) == "noted 1 ['ignore']\n"


def test_nuitka_args(project: Project) -> None:
    project.write(
        {
            "app.py": "import checked\nprint(checked.f(), '__compiled__' in vars(checked))",
            "checked.py": "def f():\n    assert False\n    return 'asserts are off'",
            "recipe.toml": """
                [app]
                name = "extras"
                entry = "app.py"
                [build]
                backend = "nuitka"
                nuitka-args = ["--python-flag=no_asserts"]
            """,
        }
    )
    assert printed(project.build().run_bare()) == "asserts are off True\n"


def test_an_argument_that_the_backend_refuses_is_reported(project: Project, backend: str) -> None:
    recipe = f'[app]\nname = "a"\nentry = "app.py"\n[build]\nbackend = "{backend}"\n{backend}-args = ["--no-such"]'
    outcome = project.write({"app.py": "", "recipe.toml": recipe}).try_build()
    assert outcome.status == 3
    assert "--no-such" in outcome.error
    assert f"{backend}-args" in outcome.error


def test_compare_tells_a_frozen_app_that_differs(project: Project) -> None:
    outcome = project.write(
        {
            "app.py": "import os, sys\nprint(os.path.exists(__file__) if sys.argv[1:] else 42)",
            "recipe.toml": """
                [app]
                name = "twin"
                entry = "app.py"
                ship-source = false
                [[smoke]]
                name = "same"
                compare = true
                [[smoke]]
                name = "different"
                args = ["source"]
                compare = true
            """,
        }
    ).try_build()
    assert outcome.status == 1
    assert {case["name"]: case["outcome"] for case in outcome.report["cases"]} == {
        "same": "passed",
        "different": "failed",
    }
    assert (project.folder / "dist/twin/twin").is_file()
