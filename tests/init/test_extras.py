"""The choice of extras, and published commands, against a real uv and an index of local wheels."""

import pytest

from freezer.base.errors import UsageError

HEAD = '[build-system]\n[project]\nname = "tool"\nversion = "1"\ndependencies = ["base<2"]\n'
HEAD += '[project.scripts]\ntool = "tool:main"\nview = "tool.view:main"\n[project.optional-dependencies]\n'
MAY_IMPORT = "try:\n    import {}\nexcept ImportError:\n    pass\n"


@pytest.fixture
def with_extras(drafted, publish):
    for name in ("pyyaml", "python_docx", "torch", "unused"):
        publish(name)
    publish("wrapper", "Requires-Dist: torch")
    publish("picky", "Requires-Dist: base>=2")
    return lambda extras, code, view="": drafted(
        {"pyproject.toml": HEAD + extras, "tool/__init__.py": code, "tool/view.py": view}
    )


def test_the_complete_set_is_taken(with_extras):
    recipe = with_extras('y = ["pyyaml"]\nall = ["tool[y]", "unused"]\ndev = ["pytest"]', MAY_IMPORT.format("yaml"))
    assert recipe["environment"]["extras"] == ["all"]
    assert recipe["extras"]["y"] == (False, "it is covered already")


@pytest.mark.parametrize("spoiler", ["pytest", "wrapper", "absent"])
def test_an_unfit_complete_set_gives_way_to_what_is_imported(with_extras, spoiler):
    extras = f'all = ["tool[y,d]", "{spoiler}"]\ny = ["PyYAML"]\nd = ["python-docx"]\nu = ["unused"]'
    assert with_extras(extras, MAY_IMPORT.format("yaml, docx"))["environment"]["extras"] == ["y", "d"]


@pytest.mark.parametrize(
    ("extra", "module", "why"),
    [
        ('tests = ["pyyaml"]', "yaml", "development"),
        ('gpu = ["pyyaml"]', "yaml", "hardware"),
        ('x = ["torch"]', "torch", "brings torch"),
        ('x = ["wrapper"]', "wrapper", "brings torch"),
        ('x = ["absent"]', "absent", "no wheels"),
        ('x = ["picky"]', "picky", "no wheels that fit"),
        ('x = ["unused"]', "json", "does not seem to import"),
        ('x = ["html-text"]', "html", "does not seem to import"),
        ('device-io = ["unused"]', "json", "does not seem to import"),
    ],
)
def test_why_an_extra_is_left_out(with_extras, extra, module, why):
    recipe = with_extras(extra, MAY_IMPORT.format(module))
    ((taken, reason),) = recipe["extras"].values()
    assert (taken, why in reason, "extras" in recipe["environment"]) == (False, True, False)


def test_a_large_optional_extra_is_left_out(with_extras, monkeypatch):
    sizes = {"pyyaml": 200_000_000, "base": 10**9}
    monkeypatch.setattr("freezer.init.index.Index.resolve", lambda _, asked, *__: sizes if "pyyaml" in asked else {})
    assert with_extras('y = ["pyyaml"]', MAY_IMPORT.format("yaml"))["extras"]["y"][1].endswith("downloads 200 MB")


def test_an_extra_that_the_app_cannot_start_without_is_always_taken(with_extras):
    recipe = with_extras('cuda = ["torch"]\ncpu = ["torch"]', "from . import view", view="import torch")
    assert (recipe["environment"]["extras"], recipe["torch"]["device"]) == (["cpu"], "cpu")


def test_no_extra_is_taken_for_what_a_dependency_brings(with_extras, publish):
    publish("base", "Requires-Dist: pyyaml\nRequires-Dist: markdown-it-py")
    publish("markdown_it_py")
    recipe = with_extras('cloud = ["pyyaml", "torch"]\nmd = ["markdown"]', "import yaml, markdown")
    assert recipe["environment"]["extras"] == ["md"]


def test_a_further_command_without_its_extra_is_a_comment(with_extras):
    recipe = with_extras('gui = ["PySide6"]', "", view="import PySide6")
    assert not recipe["app"]["commands"]
    assert '# view = "tool.view:main"  # needs the extra gui' in recipe["text"]


@pytest.fixture
def published(publish):
    publish("pyyaml")
    metadata = 'Provides-Extra: y\nRequires-Dist: pyyaml; extra == "y"'
    files = {"tool/__init__.py": MAY_IMPORT.format("yaml")}
    publish("my_tool", metadata, files, "[console_scripts]\nfit = tool:fit\nmy-tool = tool:main")


@pytest.mark.usefixtures("published")
@pytest.mark.parametrize(("given", "requirement"), [("my-tool", "my_tool[y]==1.0"), ("My_Tool>=1", "my_tool[y]>=1")])
def test_a_published_package_by_name(drafted, given, requirement):
    recipe = drafted({}, entry=given)
    app = recipe["app"]
    assert (app["name"], app["entry"], app["commands"]) == ("my-tool", "tool:main", {"fit": "tool:fit"})
    assert recipe["environment"] == {"requirements": [requirement]}


@pytest.mark.usefixtures("published")
def test_a_command_of_the_requirements(drafted):
    with pytest.raises(UsageError, match="nor a command") as refusal:
        drafted({"requirements.txt": "my-tool"}, entry="pyyaml")
    assert "fit, my-tool" in refusal.value.fix
    recipe = drafted({}, entry="fit")
    assert (recipe["app"]["entry"], recipe["environment"]) == ("tool:fit", {"requirements": "requirements.txt"})


@pytest.mark.usefixtures("published")
@pytest.mark.parametrize(
    ("files", "given", "words"),
    [({}, "pyyaml", "declares no command"), ({}, "absent", "absent"), ({"a.py": ""}, "my-tool", "not a script")],
)
def test_names_that_are_refused(drafted, files, given, words):
    with pytest.raises(UsageError, match=words):
        drafted(files, entry=given)


def test_a_published_package_may_need_another_python(drafted, publish, monkeypatch):
    monkeypatch.setattr("freezer.init.dependencies.OWN_PYTHON", "3.11")
    publish("late", "Requires-Python: >=3.12", {"late/__init__.py": "", "late/__main__.py": ""})
    recipe = drafted({}, entry="late")
    assert (recipe["app"]["entry"], recipe["environment"]["python"]) == ("late", "3.12")


@pytest.mark.parametrize(
    ("files", "expected"), [({"requirements.txt": "pygments"}, "requirements.txt"), ({}, ["pygments"])]
)
def test_a_function_of_a_requirement(drafted, files, expected):
    recipe = drafted(files, entry="pygments.cmdline:main")
    assert (recipe["app"]["name"], recipe["environment"]["requirements"]) == ("pygments", expected)
