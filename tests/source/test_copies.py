import subprocess

import pytest

from freezer.source.copies import copy_for_building
from freezer.source.tree import SourceTree
from tests.build.folders import write


@pytest.mark.parametrize("listing", ["tool.egg-info/SOURCES.txt", "src/tool.egg-info/SOURCES.txt"])
def test_an_sdist_keeps_its_list_of_package_data_and_a_checkout_loses_a_stale_one(tmp_path, listing):
    write(tree := tmp_path / "in/tool", {"setup.py": "", listing: "tool/stopwords"})
    assert not (copy_for_building(SourceTree(tree), tmp_path / "checkout") / listing).exists()
    write(tree, {"PKG-INFO": "Name: tool"})
    assert (copy_for_building(SourceTree(tree), tmp_path / "sdist") / listing).read_text() == "tool/stopwords"


def test_the_copy_has_nothing_ignored_and_no_secret_unless_it_is_spelled_out(tmp_path):
    names = [".github/README.md", "pkg/.env", "pkg/id_rsa", "pkg/notes.csv", "pkg/web/dist/app.js"]
    write(tree := tmp_path / "in/tool", {".gitignore": "*.csv\ndist", **dict.fromkeys(names, "")})

    def copied(scratch, *include):
        copy = copy_for_building(SourceTree(tree, include=include), tmp_path / scratch)
        return [name for name in names if (copy / name).exists()]

    assert copied("a", "pkg", "pkg/*") == [".github/README.md"]
    assert copied("b", "pkg/.env", "pkg/web/dist") == [".github/README.md", "pkg/.env", "pkg/web/dist/app.js"]


@pytest.mark.parametrize(
    ("settings", "described"),
    [("[tool.setuptools_scm]", "v2.1"), ("[tool.setuptools_scm]\nfallback_version = '1'", ""), ("[project]", "")],
)
def test_a_download_that_takes_its_version_from_git_gets_a_history(tmp_path, settings, described):
    write(tree := tmp_path / "in/tool", {"pyproject.toml": settings})
    copy = copy_for_building(SourceTree(tree), tmp_path / "copy", "2.1")
    answer = subprocess.run(["git", "describe", "--dirty"], cwd=copy, capture_output=True, text=True)
    assert answer.stdout.strip() == described
    assert [path.name for path in tree.iterdir()] == ["pyproject.toml"]


@pytest.mark.parametrize("settings", ["", "copytree('../conf', 'tool')", "copytree(HERE.parent / 'conf', 'tool')"])
def test_what_git_ignores_in_a_neighbour_is_out_of_the_backends_reach(tmp_path, settings):
    names = ["conf/app.yaml", "conf/local.yaml", "conf/deep/local.yaml", "conf/deep/more.yaml", "conf/runs/1.txt"]
    write(
        top := tmp_path / "in", {".gitignore": "local.yaml\nruns", "tool/setup.py": settings} | dict.fromkeys(names, "")
    )
    if not settings:
        subprocess.run(["git", "init", "-q"], cwd=top, check=True)
    copy = copy_for_building(SourceTree(top / "tool"), tmp_path / "copy")
    assert [name for name in names if (copy.parent / name).exists()] == ["conf/app.yaml", "conf/deep/more.yaml"]


def test_a_neighbour_beyond_the_repository_is_not_searched_for_a_word_of_the_settings(tmp_path):
    """A project in /app has /sys and /dev beside it."""
    settings = '[build-system]\n[dependency-groups]\n"dev" = []'
    files = {"app/pyproject.toml": settings, "sys/.gitignore": "a", "sys/a": "", "dev/.gitignore": "a", "dev/a": ""}
    write(top := tmp_path / "in", files)
    copy = copy_for_building(SourceTree(top / "app"), tmp_path / "copy")
    assert (copy.parent / "sys").is_symlink() and (copy.parent / "dev").is_symlink()
