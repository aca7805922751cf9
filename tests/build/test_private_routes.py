"""The less usual ways by which something private could reach a bundle."""

import sqlite3
import subprocess
from importlib.metadata import EntryPoints

import pytest

from freezer.base.errors import UsageError
from freezer.base.text import is_secret_name
from freezer.build.app.files import find_app_files
from freezer.build.cases import plan_cases
from freezer.build.data.damage import refuse_open_databases
from freezer.build.data.files import find_data
from freezer.build.plan import Part
from freezer.build.private_cases import public_case
from freezer.init.learn.case import _without_secrets
from freezer.init.learn.expected import Caution
from freezer.python.app_project import BuiltProject
from freezer.python.environment import InstalledFile
from freezer.recipe import Recipe
from tests.build.folders import write

TOKEN = "hf_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3h"


@pytest.fixture
def repository(tmp_path):
    def make(files, links=None):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        for name, target in (links or {}).items():
            (tmp_path / name).symlink_to(target)
        subprocess.run("git init -q && git add .", shell=True, cwd=tmp_path, check=True)
        return tmp_path

    return make


def recipe_at(folder, **tables):
    return Recipe.model_validate({"app": {"name": "a", "entry": "app.py"}, "path": folder / "recipe.toml", **tables})


def test_a_tracked_token_is_noticed_in_a_package_and_beside_weights(repository):
    settings = {"pkg/a.yaml": f"token: {TOKEN}", "model/b.yaml": f"token: {TOKEN}", ".env-prod": "A=1"}
    top = repository({"app.py": "import pkg", "pkg/__init__.py": "", "model/w.bin": "x" * 5_000_001, **settings})
    found = find_app_files(recipe_at(top), top / "dist", ())
    assert {"a.yaml", "b.yaml"} <= {file.name for file in found.undecided}
    assert ".env-prod" not in found.others


def test_ignored_files_outside_the_recipes_folder_stay_out(repository):
    files = {".gitignore": "*.db", "state/seed.txt": "s", "state/mine.db": "x", "pack/app.py": "open('link.txt')"}
    top = repository(files, {"pack/link.txt": "../state/mine.db"})
    recipe = recipe_at(top / "pack", data=[{"source": "../state", "writable": True}])
    assert [list(found.files) for found in find_data(recipe, {}, top / "dist")] == [["state/seed.txt"]]
    assert "link.txt" not in find_app_files(recipe, top / "dist", ()).others


@pytest.mark.parametrize("name", ["in.pdf", "inputs"])
def test_a_case_input_that_leads_to_an_ignored_file_does_not_ship(repository, name):
    files = {".gitignore": "private/\nbuild/", "private/c.pdf": "x", "inputs/a.txt": "a", "inputs/build/o.txt": "x"}
    top, part = repository(files, {"in.pdf": "private/c.pdf"}), Part()
    plan_cases(part, recipe_at(top, smoke=[{"files": [name]}]), top / "dist")
    assert not part.files


@pytest.mark.parametrize(
    "case",
    [
        {"args": ["--db", "postgresql://bob:zq81Kd93mmA@db/x"]},
        {"url": "http://127.0.0.1:80/hook/zq81Kd93mmA", "env": {"HOOK_TOKEN": "zq81Kd93mmA"}},
    ],
)
def test_a_secret_in_a_url_is_not_in_the_manifest(tmp_path, case):
    (planned,) = plan_cases(Part(), recipe_at(tmp_path, smoke=[case]), tmp_path / "dist")
    assert "zq81Kd93mmA" not in repr(public_case(planned))


def test_init_keeps_no_part_of_a_secret_argument():
    words = ["--api-key", "c2VjcmV0c2VjcmV0MQ==", "--password=ab=cdefgh", "--passphrase", "horse", "--size=3"]
    kept = ["--api-key", "...", "--password=...", "--passphrase", "...", "--size=3"]
    assert _without_secrets(words, Caution()) == kept
    assert all(map(is_secret_name, ["DB_PWD", "GPG_PASSPHRASE", "ACCESSKEY", "BOT_TOKENS", "TOKENIZER_API_KEY"]))
    assert not any(map(is_secret_name, ["PWD", "TOKENIZERS_PARALLELISM", "MAX_NEW_TOKENS"]))


def test_a_checkout_is_refused_without_git(repository, monkeypatch):
    top = repository({"app.py": "", "optional.json": "{}"})
    monkeypatch.setenv("PATH", str(top))
    with pytest.raises(UsageError, match="Only git can say"):
        find_app_files(recipe_at(top), top / "dist", ())


@pytest.mark.parametrize(("include", "more"), [([], []), (["state/chat.log"], ["state/chat.log"])])
def test_untracked_files_beside_the_first_contents_of_a_writable_folder_are_the_developers(repository, include, more):
    top = repository({"state/seed.txt": "s", "app.py": ""})
    (top / "state/chat.log").write_text("mine")
    app = {"name": "a", "entry": "app.py", "include": include}
    (found,) = find_data(recipe_at(top, app=app, data=[{"source": "state", "writable": True}]), {}, top / "dist")
    assert sorted(found.files) == [*more, "state/seed.txt"]


@pytest.mark.parametrize(("keys", "undecided"), [({}, ["a.yaml"]), ({"include": ["pkg/a.yaml"]}, [])])
def test_a_token_in_the_package_data_of_the_projects_wheel_is_noticed(repository, tmp_path_factory, keys, undecided):
    files = {"pkg/__init__.py": "", "pkg/a.yaml": f"token: {TOKEN}"}
    top, site = repository({"pyproject.toml": "", **files}), tmp_path_factory.mktemp("site")
    installed = [InstalledFile(path, name, None) for name, path in write(site, files).items()]
    own = BuiltProject("pkg", "1", installed, EntryPoints(), site, {"pkg": top})
    recipe = recipe_at(top, app={"name": "a", "entry": "pkg:main", **keys}, environment={"project": "."})
    assert [file.name for file in find_app_files(recipe, top / "dist", (), own).undecided] == undecided


@pytest.mark.parametrize("name", ["inputs", "inputs/job.yaml"])
def test_a_case_input_with_a_token_does_not_ship(repository, name):
    top, part = repository({"inputs/job.yaml": f"key: {TOKEN}"}), Part()
    (case,) = plan_cases(part, recipe_at(top, smoke=[{"files": [name]}]), top / "dist")
    assert case.private and not part.files


def test_a_token_in_a_data_folder_stops_the_build_until_its_file_is_named(repository):
    top, folder = repository({"data/settings.json": f'{{"key": "{TOKEN}"}}'}), {"source": "data"}
    with pytest.raises(UsageError, match=r"data/settings\.json seems to hold an access token"):
        find_data(recipe_at(top, data=[folder]), {}, top / "dist")
    found = find_data(recipe_at(top, data=[folder, {"source": "data/settings.json"}]), {}, top / "dist")
    assert "data/settings.json" in found[-1].files


def test_a_database_does_not_ship_without_the_rows_in_its_journal(tmp_path):
    part, database = Part(), sqlite3.connect(tmp_path / "kb.db")
    database.executescript("pragma journal_mode = wal; create table rows (a)")
    part.add_users_file("kb.db", tmp_path / "kb.db", "data", "kb.db")
    with pytest.raises(UsageError, match=r"kb\.db lacks"):
        refuse_open_databases(part.files)
    database.close()
    refuse_open_databases(part.files)
