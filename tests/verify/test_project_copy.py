import pytest

from freezer.recipe import load_recipe
from freezer.verify.project_copy import copy_project

RECIPE = '[app]\nname = "a"\nentry = "app.py"\n[[data]]\nsource = "out"\n[[data]]\nsource = "../near"\n[[smoke]]\n'


@pytest.mark.parametrize("runs_the_app", [False, True])
def test_heavy_files_are_linked_unless_the_app_could_write_to_them(tmp_path, runs_the_app):
    files = {"app.py": "pass", "out/seed": "1", "../near": "2", "large": "x" * (2 << 20), "env/pyvenv.cfg": ""}
    files["recipe.toml"] = RECIPE + "compare = true" * runs_the_app
    for name, text in files.items():
        (tmp_path / "project" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "project" / name).write_text(text)
    scratch = tmp_path / "project" / "scratch"  # as when TMPDIR lies in the project
    scratch.mkdir()

    copy = load_recipe(copy_project(load_recipe(tmp_path / "project/recipe.toml"), scratch / "root")).folder

    assert copy.is_relative_to(scratch)
    assert {name: (copy / name).read_text() for name in files} == files
    links = {path.name for path in copy.iterdir() if path.is_symlink()}
    assert links == {"env", "scratch", *(() if runs_the_app else ("out", "large"))}
