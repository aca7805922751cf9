import pytest

from freezer.lock.trees import copy_for_building
from tests.build.folders import write


@pytest.mark.parametrize("listing", ["tool.egg-info/SOURCES.txt", "src/tool.egg-info/SOURCES.txt"])
def test_an_sdist_keeps_its_list_of_package_data_and_a_checkout_loses_a_stale_one(tmp_path, listing):
    write(tree := tmp_path / "in/tool", {"setup.py": "", listing: "tool/stopwords"})
    assert not (copy_for_building(tree, tmp_path / "checkout", ()) / listing).exists()
    write(tree, {"PKG-INFO": "Name: tool"})
    assert (copy_for_building(tree, tmp_path / "sdist", ()) / listing).read_text() == "tool/stopwords"


def test_of_hidden_folders_only_what_the_settings_name_is_copied(tmp_path):
    files = dict.fromkeys([".github/README.md", ".github/ci.yml"], "")
    write(tree := tmp_path / "in/tool", {"pyproject.toml": 'readme = "./.github/README.md"', **files})
    copy = copy_for_building(tree, tmp_path / "copy", ())
    assert [file.name for file in (copy / ".github").iterdir()] == ["README.md"]
