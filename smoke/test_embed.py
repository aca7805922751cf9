"""`[build] embed` hands dependencies to the backend, and they keep working."""

import json

import pytest

from smoke.projects import printed

LIBRARY = {
    "inner/__init__.py": "from inner.maths import double",
    "inner/maths.py": "def double(number): return 2 * number",
    "inner/table.txt": "package data",
    "inner/plugins/__init__.py": "",
    "inner/plugins/late.py": "NAME = 'never imported by name'",
}
APP = """
    import importlib, importlib.metadata, importlib.resources, json, os, pkgutil, subprocess, sys
    import inner.plugins, outer

    plugins = [module.name for module in pkgutil.iter_modules(inner.plugins.__path__)]
    child = [sys.executable, "-c", "import inner; print(inner.double(4))"]
    print(json.dumps({
        "result": inner.double(21),
        "data": importlib.resources.files("inner").joinpath("table.txt").read_text(),
        "version": importlib.metadata.version("inner"),
        "plugins": [importlib.import_module(f"inner.plugins.{name}").NAME for name in plugins],
        "child": subprocess.check_output(child, text=True),
        "source": [os.path.exists(module.__file__) for module in (inner.maths, outer)],
        "compiled": ["__compiled__" in vars(module) for module in (inner.maths, outer)],
    }))
"""


def recipe(requirements, build):
    return f"[app]\nname='app'\nentry='app.py'\n[environment]\nrequirements={requirements}\n[build]\n{build}\n"


@pytest.mark.slow
def test_an_embedded_module_that_copies_a_function_is_not_compiled(project):
    copier = "import types\ndef one(): return 1\ncopy = types.FunctionType(one.__code__, {})"
    wheel = project.wheel("copier", {"copier.py": copier})
    project.write({"app.py": "import copier\nprint(copier.copy())", "recipe.toml": recipe([wheel], "embed=['copier']")})

    assert printed(project.build("--backend", "nuitka", "--no-smoke").run()) == "1\n"


def test_an_embedded_package_keeps_its_data_metadata_and_plugins(project, backend):
    wheels = [project.wheel("inner", LIBRARY, "3.1"), project.wheel("outer", {"outer.py": ""})]
    project.write({"app.py": APP, "recipe.toml": recipe(wheels, "embed=['inner']")})

    assert json.loads(printed(project.build("--backend", backend).run_bare())) == {
        "result": 42,
        "data": "package data",
        "version": "3.1",
        "plugins": ["never imported by name"],
        "child": "8\n",
        "source": [False, True],
        "compiled": [backend == "nuitka", False],
    }


def test_a_name_that_nothing_provides_is_refused(project):
    project.write({"app.py": "", "recipe.toml": recipe([project.wheel("inner", LIBRARY)], "embed=['iner']")})

    outcome = project.try_build()

    assert outcome.status == 2
    assert "Did you mean 'inner'?" in outcome.error


@pytest.mark.slow
def test_sentiment_with_everything_embedded_by_pyinstaller(project):
    project.copy("recipes/sentiment")
    with (project.folder / "recipe.toml").open("a") as file:
        file.write("\n[build]\nembed = 'all'\n")

    assert "POSITIVE" in printed(project.build().run_bare("I love it"))


@pytest.mark.slow
def test_numpy_compiled_whole_by_nuitka(project):
    app = "import numpy as np\nprint(np.linalg.inv([[2, 0], [0, 4]]).trace(), '__compiled__' in vars(np.linalg))"
    project.write({"app.py": app, "recipe.toml": recipe(["numpy"], "backend='nuitka'\nembed='all'")})

    assert printed(project.build().run_bare()) == "0.75 True\n"
