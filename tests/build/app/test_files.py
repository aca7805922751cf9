import sqlite3
import subprocess
from importlib.metadata import EntryPoints
from pathlib import Path

import pytest

from freezer.base.errors import UsageError
from freezer.build.app.files import AppFiles, find_app_files
from freezer.python.app_project import BuiltProject
from freezer.python.environment import InstalledFile
from freezer.target import LINUX_X86_64, Target
from tests.build.folders import recipe_in, write

TARGET = Target(LINUX_X86_64, "3.11")


def track(folder, files):
    write(folder, files)
    subprocess.run("git init -q && git add .", shell=True, cwd=folder, check=True)


def find(folder: Path, names: list[str], more: str = "", entry: str = "app.py") -> AppFiles:
    write(folder, dict.fromkeys(names, ""))
    return find_app_files(recipe_in(folder, more, entry), folder / "out", [folder / "cache"])


def paths(files: AppFiles) -> set[str]:
    return {*files.modules, *files.others}


def test_code_ships_everywhere_and_data_only_inside_packages(tmp_path: Path) -> None:
    own = ["helper.py", "libfast.so.1", "scripts/job.py", "pkg/__init__.py", "pkg/deep/table.csv"]
    assert paths(find(tmp_path, [*own, "notes.txt", "scripts/notes.txt", "pkg/old.pyc"])) == {"app.py", *own}


def test_what_is_never_the_apps(tmp_path: Path) -> None:
    foreign = [".git/a.py", "env/pyvenv.cfg", "env/a.py", "tests/a.py", "test_a.py", "dist/a.py", "out/a.py"]
    foreign += ["cache/a.py", "assets/a.py", "old/freezer-manifest.json", "old/a.py"]
    assert paths(find(tmp_path, foreign, '[[data]]\nsource = "assets"')) == {"app.py"}


def test_an_import_makes_a_suspect_name_the_apps_own(tmp_path: Path) -> None:
    write(tmp_path, {"app.py": "import test_set\nfrom build import steps\nfrom loose.a import b"})
    own = ["test_set.py", "build/steps.py", "loose/a.py", "loose/table.csv"]
    assert paths(find(tmp_path, own)) == {"app.py", *own}


def test_exclude_wins_over_include_but_not_over_the_entry(tmp_path: Path) -> None:
    more = 'include = ["conf"]\nexclude = ["**/secret.*", "*.py", "./conf/local/"]'
    names = ["conf/a.yml", "conf/secret.yml", "conf/local/b.yml", "helper.py"]
    assert paths(find(tmp_path, names, more)) == {"app.py", "conf/a.yml"}


def test_a_wide_include_leaves_out_bundles_environments_and_data(tmp_path: Path) -> None:
    foreign = ["out/tool/a.json", "cache/a.json", ".git/a.json", "env/pyvenv.cfg", "env/a.json", "assets/a.json"]
    more = 'include = ["**/*.json", ".streamlit/*", ".env"]\n[[data]]\nsource = "assets"'
    own = ["conf/a.json", ".streamlit/config.toml", ".env"]
    assert paths(find(tmp_path, foreign + own, more)) == {"app.py", *own}


@pytest.mark.parametrize("pattern", ["missing/*", "../outside.txt", "/etc/hostname", "**.txt"])
def test_an_include_that_gives_nothing_is_refused(tmp_path: Path, pattern: str) -> None:
    write(tmp_path, {"outside.txt": ""})
    with pytest.raises(UsageError, match="include"):
        find(tmp_path / "project", [], f'include = ["{pattern}"]')


def test_a_src_layout_is_the_only_root_of_a_package_entry(tmp_path: Path) -> None:
    files = find(tmp_path, ["src/pkg/__init__.py", "src/pkg/__main__.py", "setup.py"], entry="pkg")
    assert (files.roots, files.entry_path) == (("src",), "src/pkg/__main__.py")
    assert set(map(files.name_of, files.modules)) == {"pkg", "pkg.__main__"}


def test_a_package_named_like_the_executable_moves_and_keeps_its_name(tmp_path: Path) -> None:
    files = find(tmp_path, ["tool/__init__.py", "tool/cli.py", "tool/a.txt"], entry="tool.cli:main")
    assert not any(path.startswith("tool/") for path in paths(files))
    assert set(map(files.name_of, files.modules)) == {"tool", "tool.cli"}
    assert files.modules[files.entry_path] == tmp_path / "tool/cli.py"


def test_a_script_inside_a_package_brings_the_packages_data(tmp_path: Path) -> None:
    own = ["pkg/__init__.py", "pkg/main.py", "pkg/table.csv"]
    assert paths(find(tmp_path, [*own, "notes.txt"], entry="pkg/main.py")) == set(own)


def test_an_init_beside_the_recipe_makes_a_package_only_if_it_is_imported(tmp_path: Path) -> None:
    write(tmp_path, {"neighbour/secret.py": ""})
    assert paths(find(tmp_path / "mine", ["__init__.py", "notes.txt"])) == {"app.py", "__init__.py"}
    write(tmp_path, {"mine/app.py": "from mine import VERSION"})
    assert find(tmp_path / "mine", []).entry_path == "mine/app.py"


def test_an_import_counts_right_after_a_byte_order_mark(tmp_path: Path) -> None:
    write(tmp_path, {"mine/app.py": ""})
    (tmp_path / "mine/app.py").write_text("from mine import VERSION", encoding="utf-8-sig")
    assert find(tmp_path / "mine", ["__init__.py"]).entry_path == "mine/app.py"


def test_a_link_to_a_folder_above_ends_the_walk(tmp_path: Path) -> None:
    (tmp_path / "again").symlink_to(tmp_path)
    assert paths(find(tmp_path, [])) == {"app.py"}


@pytest.mark.parametrize(
    "statement",
    ["from . import (\r\n    a,  # first\r\n    t_test,\r\n)", "from . import a, \\\n t_test", "if x: import t_test"],
)
def test_an_import_counts_however_it_is_laid_out(tmp_path: Path, statement: str) -> None:
    write(tmp_path, {"app.py": statement})
    files = find(tmp_path, ["t_test.py", "u_test.py"])
    assert (paths(files), files.passed_over) == ({"app.py", "t_test.py"}, ("u_test.py",))


def test_inside_a_package_everything_ships_or_is_reported(tmp_path):
    own = ["pkg/__init__.py", "pkg/t_test.py", "pkg/test_mode.py", "pkg/web/dist/app.js", "pkg/tests/a.py"]
    files = find(tmp_path, [*own, "pkg/.hidden/a.txt", "pkg/__pycache__/a.pyc"])
    assert (paths(files), files.passed_over) == ({"app.py", *own}, ("pkg/.hidden",))


def test_each_command_has_its_own_import_roots(tmp_path):
    files = find(
        tmp_path, ["tools/sample.py", "src/pkg/cli.py"], 'commands = { a = "tools/sample.py", b = "pkg.cli:go" }'
    )
    assert files.commands["a"] == (("script", "tools/sample.py", ""), ("tools", "src"))
    assert files.commands["b"] == (("function", "pkg.cli", "go"), ("src",))


def test_a_requirements_command_gets_the_files_around_what_is_included(tmp_path):
    files = find(tmp_path, ["service.py", "helper.py"], 'include = ["service.py"]', entry="uvicorn")
    assert (paths(files), files.roots, files.entry_path) == ({"service.py", "helper.py"}, ("",), None)


def built(folder, files, home):
    installed = [InstalledFile(path, name, None) for name, path in write(folder, files).items()]
    return BuiltProject("pkg", "1", installed, EntryPoints(()), folder, {"pkg": home})


def test_a_tracked_file_that_the_wheel_lacks_is_sought_where_the_package_is_installed(tmp_path):
    track(project := tmp_path / "p", {"pkg/__init__.py": "", "pkg/a.csv": "", "pkg/b.csv": ""})
    own = built(tmp_path / "built", {"pkg/__init__.py": "", "pkg/a.csv": ""}, project)
    files = find_app_files(recipe_in(project), tmp_path / "out", [], own, TARGET)
    assert set(files.undeclared.sources) == {"pkg/b.csv", f"{TARGET.layout.site_packages}/pkg/b.csv"}
    assert list(files.package_data) == [f"{TARGET.layout.site_packages}/pkg/a.csv"]


def test_a_file_that_stays_behind_does_not_take_the_place_of_the_executable(tmp_path):
    recipe = recipe_in(tmp_path)
    track(tmp_path, {f"{recipe.app.name}/Makefile": ""})
    files = find_app_files(recipe, tmp_path / "out", []).undeclared
    assert [(path, files.as_written(path)) for path in files.sources if "Make" in path] == [
        (f"{recipe.app.name}.package/Makefile", f"{recipe.app.name}/Makefile")
    ]


def test_the_built_project_wins_over_its_sources(tmp_path):
    write(project := tmp_path / "p", {"pkg/__init__.py": "", "pkg/fast.pyx": "", "pkg/internal.py": ""})
    own = built(
        tmp_path / "built", {"pkg/__init__.py": "", "pkg/fast.so": "", "pkg/.env": "", "pkg/a.csv": ""}, project
    )
    files = find_app_files(recipe_in(project, 'exclude = ["pkg/a.csv"]'), tmp_path / "out", [], own, TARGET)
    assert paths(files) == {"app.py", f"{TARGET.layout.site_packages}/pkg/__init__.py"}
    assert set(map(files.name_of, files.modules)) == {"app", "pkg"}
    assert files.from_wheel == {"pkg/__init__.py", "pkg/.env", "pkg/a.csv"}


def test_a_built_package_lies_as_in_the_checkout_when_files_ship_beside_it(tmp_path):
    checkout = {"src/pkg/__init__.py": "", "configs/a.yaml": "", "setup.py": "", "scripts/release.py": ""}
    track(project := tmp_path / "p", checkout)
    own = built(tmp_path / "built", {"pkg/__init__.py": "", "pkg/_version.py": "", "pkg/a.csv": ""}, project / "src")
    files = find_app_files(recipe_in(project, entry="pkg:main"), tmp_path / "out", [], own, TARGET)
    assert paths(files) == {"configs/a.yaml", "src/pkg/__init__.py", "src/pkg/_version.py", "src/pkg/a.csv"}
    assert (files.entry_path, files.source_roots) == ("src/pkg/__init__.py", (own.site_packages,))


def test_a_swept_up_key_stays_out_and_a_named_one_ships(tmp_path):
    write(tmp_path, {"pkg/__init__.py": "", "pkg/id_rsa": "-----BEGIN OPENSSH PRIVATE KEY-----\n"})
    swept = find(tmp_path, [])
    assert "pkg/id_rsa" not in paths(swept) and "id_rsa" in swept.warnings[0]
    assert "pkg/id_rsa" in paths(find(tmp_path, [], 'include = ["pkg/id_rsa"]'))


def test_tracked_files_ship_unless_they_are_for_development(tmp_path):
    shipped = ["limits.json", ".project-root", "templates/a.html", "data/test/a.txt", "prompts/a.md", "LICENSE"]
    shipped += [".streamlit/config.toml"]
    left = ["README.md", "requirements.txt", "Dockerfile", "docs/a.png", "tests/a.json", ".github/a.yml", "a.ipynb"]
    left += ["other/pyproject.toml", "other/a.json", "in.txt", "expected.txt", "uploads/.gitkeep", "gpu.lock", ".env"]
    track(tmp_path, {**dict.fromkeys(shipped + left, ""), "gpu.toml": '[app]\nentry = "app.py"'})
    files = find(tmp_path, ["untracked.txt"], '[[smoke]]\nfiles = ["in.txt"]\nstdout-file = "expected.txt"')
    assert (paths(files), files.folders) == ({"app.py", *shipped}, ("uploads",))
    assert files.passed_over == ("docs", "other", "tests")


def test_a_file_for_development_ships_if_the_code_names_it(tmp_path):
    shipped = ["README.md", "docs/a.txt", ".prompts/a.txt", "in.txt"]
    code = "open('README.md'), here / 'docs', '.prompts/' + name, open('in.txt'), open('new.json')"
    track(tmp_path, {"app.py": code, **dict.fromkeys(shipped, "")})
    files = find(tmp_path, ["new.json"], '[[smoke]]\nfiles = ["in.txt"]')
    assert (paths(files), files.passed_over) == ({"app.py", *shipped}, ("new.json",))


def test_heavy_tracked_files_and_databases_become_data(tmp_path):
    sqlite3.connect(tmp_path / "db.sqlite3").executescript("create table a(b)").connection.close()
    heavy = dict.fromkeys(["model.pkl", "voices/a/x.bin", "code/big.bin", "pkg/own.bin"], "x" * 5_000_000)
    track(tmp_path, {**heavy, "voices/b.txt": "", "code/a.py": "", "pkg/__init__.py": "", ".gitignore": "*.wav"})
    files = find(tmp_path, ["voices/private.wav"])
    assert {data.target: (data.writable, list(data.files)) for data in files.data} == {
        "db.sqlite3": (True, ["db.sqlite3"]),
        "model.pkl": (False, ["model.pkl"]),
        "voices": (False, ["voices/a/x.bin", "voices/b.txt"]),
        "code/big.bin": (False, ["code/big.bin"]),
    }
    assert list(files.others) == ["pkg/own.bin"]
    assert {data.source for data in files.data} >= {str(tmp_path / "voices")}


@pytest.mark.parametrize("include", ["", '"*"', '"pkg"', '"**/*.csv"'])
def test_what_git_ignores_ships_by_no_pattern(tmp_path, include):
    write(tmp_path, {".gitignore": "private*"})
    names = ["pkg/__init__.py", "pkg/a.csv", "pkg/private.csv", "private/a.csv", "private.py"]
    files = find(tmp_path, names, f"include = [{include}]")
    assert "pkg/a.csv" in paths(files) and not any("private" in path or "recipe" in path for path in paths(files))
    assert files.passed_over == ("pkg/private.csv",)


def test_an_ignored_path_ships_only_if_it_is_spelled_out(tmp_path):
    write(tmp_path, {".gitignore": "dist"})
    names = ["web/dist/app.js", "web/dist/app.css"]
    assert paths(find(tmp_path, names, 'include = ["web/dist"]')) == {"app.py", *names}
    assert paths(find(tmp_path, [], 'include = ["web/dist/app.js"]')) == {"app.py", names[0]}
    with pytest.raises(UsageError, match="only what git ignores"):
        find(tmp_path, [], 'include = ["web/dist/*.js"]')


@pytest.mark.parametrize("pattern", ["notes/*.txt", "*.txt", "notes/**/b.*", "notes/deep", "./notes/a.txt"])
def test_a_pattern_means_the_same_files_in_include_and_exclude(tmp_path, pattern):
    names = ["notes/a.txt", "notes/deep/b.txt", "notes/c.csv"]
    taken = paths(find(tmp_path, names, f'include = ["{pattern}"]')) - {"app.py"}
    assert taken == set(names) - paths(find(tmp_path, [], f'include = ["notes"]\nexclude = ["{pattern}"]'))


def test_patterns_start_at_the_recipe_also_where_the_app_lies_above_it(tmp_path):
    write(tmp_path, {"app.py": "", "internal.py": "", "conf/a.ini": ""})
    more = 'include = ["../conf"]\nexclude = ["../internal.py"]'
    assert paths(find(tmp_path / "packaging", [], more, "../app.py")) == {"app.py", "conf/a.ini"}
    with pytest.raises(UsageError, match="paths start at the recipe"):
        find(tmp_path / "packaging", [], 'exclude = ["internal.py"]', "../app.py")


def test_a_script_in_a_folder_finds_the_packages_that_it_imports(tmp_path):
    write(tmp_path, {"scripts/run.py": "import os, pkg\nfrom helper import a"})
    files = find(tmp_path, ["pkg/__init__.py", "lib/helper.py"], 'include = ["lib/helper.py"]', "scripts/run.py")
    assert files.commands["tool"].roots == ("scripts", "lib", "")


@pytest.mark.parametrize("argument", ["service:app", "{bundle}/service.py"])
def test_a_requirements_command_gets_the_files_around_what_its_arguments_name(tmp_path, argument):
    files = find(tmp_path, ["service.py", "helper.py"], f'args = ["{argument}"]', entry="uvicorn")
    assert (paths(files), files.roots) == ({"service.py", "helper.py"}, ("",))


def test_the_neighbours_of_a_project_that_is_a_package_do_not_ship(tmp_path):
    write(tmp_path, {"neighbour/secret.py": "", "mine/app.py": "from mine import VERSION"})
    assert paths(find(tmp_path / "mine", ["__init__.py"])) == {"mine/app.py", "mine/__init__.py"}


def test_a_package_makes_way_for_the_setup_programs_folder(tmp_path):
    write(tmp_path, {"app.py": "import _setup"})
    assert paths(find(tmp_path, ["_setup/__init__.py"])) == {"app.py", "_setup.package/__init__.py"}


def test_what_a_run_may_have_wanted_of_the_files_that_do_not_ship(tmp_path: Path) -> None:
    names = ["README.md", "a.log", "b.log", "docs/deep/a.txt", "models/README.md", "models/.gitkeep", "models/a.bin"]
    track(tmp_path, {"app.py": "glob('*.log')"} | dict.fromkeys(names, ""))
    files = find(tmp_path, ["new.txt", "pkg/__init__.py", "pkg/out.json"], 'exclude = ["b.log"]').undeclared

    assert set(files.sources) - {"recipe.toml"} == {
        "README.md",
        "a.log",
        "docs/deep/a.txt",
        "models/README.md",
        "new.txt",
    }
    assert set(files.untracked) == {"pkg/out.json"}
    assert files.among({"docs", "README.md", "other"}) == {"docs/deep/a.txt", "README.md"}
    assert files.in_listed({"", "models"}) == {"a.log", "models/README.md"}
