import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from freezer.runtime.paths.own_files import OwnFiles
from freezer.runtime.settings import Data


@pytest.fixture
def started(tmp_path, monkeypatch):
    root = tmp_path / "bundle"
    for path in ("bundle/model.txt", "bundle/results/old.txt", "bundle/demo.package/a.txt", "customer/model.txt"):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).touch()
    data, names = [Data("results", is_writable=True)], ("demo", "model.txt", "results")
    settings = SimpleNamespace(own_names=names, moved={"demo": "demo.package"}, data=data)
    bundle = SimpleNamespace(root=str(root), settings=settings, path=lambda relative: str(root / relative))
    monkeypatch.chdir(tmp_path / "customer")
    monkeypatch.setenv("_FREEZER_CALLER", "")

    def start(*arguments):
        own_files = OwnFiles(bundle, lambda path: False)
        own_files.start(arguments)
        return own_files

    return start


@pytest.mark.parametrize(
    ("arguments", "path", "own"),
    [
        ((), "./model.txt", "model.txt"),
        ((), "demo/a.txt", "demo.package/a.txt"),
        ((), "results/new.txt", "results/new.txt"),
        ((), "demo/absent.txt", None),
        ((), "../customer/model.txt", None),
        (("model.txt",), "model.txt", None),
        (("--inputs=a.txt,model.txt",), "model.txt", None),
        ((".",), "model.txt", None),
        ((".",), "demo/a.txt", "demo.package/a.txt"),
        (("results",), "results/new.txt", None),
    ],
)
def test_what_a_path_means_when_it_is_read(started, tmp_path, arguments, path, own):
    assert started(*arguments).for_reading(path) == (own and str(tmp_path / "bundle" / own))


def test_a_variable_can_name_the_customers_file(started, monkeypatch):
    monkeypatch.setenv("INPUT", "model.txt")
    assert started().for_reading("model.txt") is None


def test_children_inherit_a_long_list_of_paths_in_a_short_variable(started):
    started(*(f"results/{number}/{number}/a.txt" for number in range(1000)))
    assert os.environ["_FREEZER_CALLER"].split("\n")[1:] == ["results"]


def test_output_goes_to_a_folder_that_the_customer_named_although_the_app_has_one_of_that_name(started):
    own_files = started("--out", "results")

    assert own_files.for_writing("results/old.txt") is None
    assert own_files.for_reading("results/old.txt") is None
    assert os.path.isdir("results")


def test_a_file_that_the_app_has_read_is_written_where_it_was_read(started):
    own_files = started()
    assert own_files.for_reading("model.txt", is_opened=True) == own_files.for_writing("model.txt") is not None


_APP = """
import os, sys
from types import SimpleNamespace as Table
from freezer.runtime.importer import PackLoader
from freezer.runtime.paths import redirecting
from freezer.runtime.settings import Data

root, code = os.environ["ROOT"], os.environ["CODE"]
settings = Table(own_names=os.listdir(root), moved={}, data=[Data("state", is_writable=True)])
PackLoader.packs = Table(holds=lambda path: False)
redirecting.install(Table(root=root, settings=settings, path=lambda name: os.path.join(root, name)))
redirecting.start(sys.argv[1:])
import glob, shutil, subprocess  # only now, as in a bundle: the pathlib of 3.10 keeps the functions that it finds
from pathlib import Path
read = lambda path: Path(path).read_text()
exec(code)
"""


@pytest.fixture
def run(tmp_path):
    """What this code prints in an app, whose customer has a data/a.csv too."""
    files = {"bundle/data/a.csv": "shipped", "bundle/data/b.csv": "shipped", "bundle/state/n.txt": "0"}
    files |= {"customer/data/a.csv": "mine", "customer/data/c.csv": "mine", "customer/list.csv": "1,data/a.csv\n"}
    for path, text in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)

    def run(code, *arguments, stdin="", before=""):
        variables = os.environ | {"ROOT": str(tmp_path / "bundle"), "CODE": code}
        command = [sys.executable, "-c", before + _APP, *arguments]
        done = subprocess.run(
            command, cwd=tmp_path / "customer", env=variables, input=stdin, capture_output=True, text=True, check=False
        )
        return (done.stdout + done.stderr).strip()

    return run


@pytest.mark.parametrize(
    ("code", "arguments", "stdin", "whose"),
    [
        ("print(read('data/a.csv'))", [], "", "shipped"),
        ("input(); print(read('data/a.csv'))", ["more data?"], "id,data\n", "shipped"),
        ("print(*{read(each) for each in glob.glob(sys.argv[1])})", ["data/*.csv"], "", "mine"),
        ("print(*{read(each) for each in glob.glob(sys.argv[1])})", ["*/*.csv"], "", "mine"),
        ("print(read(sys.argv[1][2:]))", ["-idata/a.csv"], "", "mine"),
        ("print(read(sys.argv[1] + '.csv'))", ["data/a"], "", "mine"),
        ("print(read(sys.argv[1] + '.csv'))", ["data/b"], "", "shipped"),
        ("print(read(read(sys.argv[1])[2:-1]))", ["list.csv"], "", "mine"),
        ("print(read(input()))", [], "data/a.csv", "mine"),
        ("print(read(sys.stdin.read().strip()))", [], "./data/a.csv\n", "mine"),
    ],
)
def test_a_path_is_the_customers_however_it_is_given(run, code, arguments, stdin, whose):
    assert run(code, *arguments, stdin=stdin) == whose


def test_a_shipped_folder_is_listed_by_its_relative_path_with_this_runs_output(run):
    code = """
Path("data/d.csv").write_text("new")
subprocess.run([sys.executable, "-c", "open('data' + '/e' + '.csv', 'w')"])
print(*sorted(Path(entry).as_posix() for entry in os.scandir("data")), len(os.listdir("data")))
"""
    assert run(code) == "data/a.csv data/b.csv data/d.csv data/e.csv 4"


def test_a_shipped_folder_can_be_copied(run):
    assert run("shutil.copytree('data', 'out'); print(read('out/a.csv'), read('out/b.csv'))") == "shipped shipped"


@pytest.mark.parametrize("has_own", [True, False])
@pytest.mark.parametrize(
    "removal",
    ["shutil.rmtree('data')", "shutil.move('data', 'old')", "[each.unlink() for each in Path('data').iterdir()]"],
)
def test_clearing_a_shipped_folder_leaves_what_is_installed(run, tmp_path, removal, has_own):
    if not has_own:
        shutil.rmtree(tmp_path / "customer/data")
    code = (
        f"{removal}; os.makedirs('data', exist_ok=True); Path('data/new').touch(); print(os.path.exists('data/b.csv'))"
    )
    assert run(code) == "False"
    assert sorted(os.listdir(tmp_path / "bundle/data")) == ["a.csv", "b.csv"]
    assert (tmp_path / "customer/data/new").exists()


def test_a_shipped_file_is_renamed_by_a_copy_and_a_writable_one_is_really_removed(run, tmp_path):
    assert run("os.rename('data/a.csv', 'b'); os.remove('state/n.txt'); print(read('b'))") == "shipped"
    assert [path.name for path in sorted(tmp_path.glob("bundle/*/*"))] == ["a.csv", "b.csv"]
    assert (tmp_path / "customer/data/a.csv").read_text() == "mine"


def test_a_draft_replaces_a_file_on_another_disk(run, tmp_path):
    two_disks = """
import errno, os
def replace(source, destination, native=os.replace):
    if not os.path.isabs(source):
        raise OSError(errno.EXDEV, "Invalid cross-device link")
    native(source, destination)
os.replace = replace
"""
    code = "Path('draft').write_text('1'); os.replace('draft', 'state/n.txt'); print(os.path.exists('draft'))"
    assert run(code, before=two_disks) == "False"
    assert [(path.name, path.read_text()) for path in (tmp_path / "bundle/state").iterdir()] == [("n.txt", "1")]


def test_a_database_is_found_by_its_address(run, tmp_path):
    assert (
        run("import sqlite3; sqlite3.connect('file:state/a.db?mode=rwc', uri=True).execute('create table a (b)')") == ""
    )
    assert (tmp_path / "bundle/state/a.db").exists()
