"""A change of what the project declares, or of what a build reads, is never passed over."""

import subprocess
import tarfile

import pytest

from freezer.base.errors import BuildError, UsageError
from freezer.lock.declared.files import read_requirements
from freezer.python.conda_activation import declared_variables
from tests.lock.world import BACKEND, HOST, PYLOCK, project, publish, pylock_entry, serving, sha256, wheel

SCRIPT = "# /// script\n# {}\n# ///\n"
BUILD = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'


def names(lock):
    return {pin.name for pin in lock.packages_on(HOST)}


def flavour_of(environment):
    command = [environment.python, "-c", "import mine; print(mine.FLAVOUR)"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


@pytest.fixture
def flavoured(world):
    """An sdist whose build reads a variable and a setting."""
    folder = project(world.root / "mine-1.0")
    value = 'os.environ.get("FLAVOUR") or (config_settings or {}).get("flavour")'
    writing = f'import os; pathlib.Path("mine.py").write_text("FLAVOUR = %r" % ({value}))'
    (folder / "backend.py").write_text(BACKEND.replace('pathlib.Path("litter").touch()', writing))
    (world.app / "wheels").mkdir()
    with tarfile.open(world.app / "wheels/mine-1.0.tar.gz", "w:gz") as archive:
        archive.add(folder, folder.name)
    publish(world.index, "alpha", "1")


@pytest.mark.usefixtures("flavoured")
def test_a_variable_that_a_source_package_reads_builds_it_again(world):
    recipe, seen = world.recipe(["--find-links wheels", "mine"]), []
    for flavour, terminal in (("cpu", "xterm"), ("cuda", "xterm"), ("cuda", "dumb")):
        world.setenv("FLAVOUR", flavour)
        world.setenv("TERM", terminal)
        seen.append(world.requested(recipe))
        assert flavour_of(world.install(recipe)) == flavour
    assert seen[0]["mine"] != seen[1]["mine"] == seen[2]["mine"]
    assert seen[0]["alpha"] == seen[1]["alpha"]


@pytest.mark.usefixtures("flavoured")
@pytest.mark.parametrize(
    "setting", ['extra-build-variables = { Mine = { FLAVOUR = "cuda" } }', 'config-settings = { flavour = "cuda" }']
)
def test_uvs_build_settings_reach_the_build(world, setting):
    declared = '[project]\nname = "app"\nversion = "1"\ndependencies = ["mine"]\n[tool.uv]\nfind-links = ["wheels"]\n'
    (world.app / "pyproject.toml").write_text(declared)
    recipe = world.recipe("pyproject.toml")
    before = world.requested(recipe)
    assert flavour_of(world.install(recipe)) == "None"
    (world.app / "pyproject.toml").write_text(declared + setting)
    assert world.requested(recipe) != before
    assert flavour_of(world.install(recipe)) == "cuda"


def test_a_folder_that_computes_its_dependencies_is_asked_again(world):
    for name in ("alpha", "beta"):
        publish(world.index, name, "1")
    folder = project(world.app / "lib")
    (folder / "backend.py").write_text(BACKEND.replace('Dist: alpha"', 'Dist: " + open("needs.txt").read()'))
    (folder / "pyproject.toml").write_text(
        f'{BUILD}[project]\nname = "mine"\nversion = "1.0"\ndynamic = ["dependencies"]'
    )
    (folder / "needs.txt").write_text("alpha")
    (world.app / "pyproject.toml").write_text(
        '[project]\nname = "app"\nversion = "1"\ndependencies = ["mine"]\n[tool.uv.sources]\nmine = { path = "lib" }'
    )
    recipe = world.recipe("pyproject.toml")
    assert names(world.lock(recipe)) == {"mine", "alpha"}
    (folder / "needs.txt").write_text("beta")
    with pytest.raises(UsageError, match="needs beta"):
        world.lock(recipe, offline=True)
    assert names(world.lock(recipe, upgrade=True)) == {"mine", "beta"}


def test_a_changed_hash_makes_the_lock_stale(world):
    def recipe(code):
        file = wheel(world.app / "wheels", "alpha", "1", code=code)
        return world.recipe(["--find-links wheels", f"alpha==1 --hash={sha256(file)}"]), sha256(file)

    world.lock(recipe("old = 1")[0])
    changed, digest = recipe("new = 1")
    with pytest.raises(UsageError, match="the hashes of alpha changed"):
        world.lock(changed, locked=True)
    assert world.lock(changed).packages[0].hashes == (digest,)


def test_a_public_package_does_not_ship_once_the_projects_folder_offers_it(world):
    publish(world.index, "alpha", "1")
    wheel(world.app / "wheels", "other", "1")
    recipe = world.recipe(["--find-links wheels", "alpha"])
    world.requested(recipe)
    wheel(world.app / "wheels", "alpha", "9")
    with pytest.raises(BuildError, match="only other files"):
        world.requested(recipe)
    world.lock(recipe, upgrade=("alpha",))
    assert world.requested(recipe)["alpha"].version == "9"


def test_a_variable_in_a_url_counts_by_its_value(world):
    files = [wheel(world.root / "site" / release, "alpha", "1", code=f"# {release}") for release in ("v1", "v2")]
    with serving(world.root / "site") as (address, _):
        recipe = world.recipe([f"alpha @ http://{address}/${{RELEASE}}/{files[0].name}"])
        for file in files:
            world.setenv("RELEASE", file.parent.name)
            assert world.lock(recipe).packages[0].hashes == (sha256(file),)


def test_the_default_groups_of_a_pylock_count(world):
    entry = pylock_entry(publish(world.index, "alpha", "1"), "marker = \"'g' in dependency_groups\"")
    for groups, locked in (([], set()), (["g"], {"alpha"})):
        (world.app / "pylock.toml").write_text(f"{PYLOCK}default-groups = {groups}\n{entry}")
        assert names(world.lock(world.recipe("pylock.toml"))) == locked


def test_a_script_has_its_own_folder_of_wheels_and_its_own_python(world):
    wheel(world.app / "wheels", "alpha", "1")
    block = 'dependencies = ["alpha"]\n# tool.uv.find-links = ["wheels"]'
    (world.app / "app.py").write_text(SCRIPT.format(block))
    lock = world.lock(world.recipe("app.py"))
    assert names(lock) == {"alpha"}
    (world.app / "app.py").write_text(SCRIPT.format(f'requires-python = "!={lock.python}.*"\n# {block}'))
    with pytest.raises(UsageError, match="Python changed"):
        world.lock(world.recipe("app.py"), locked=True)


@pytest.mark.parametrize("listed", [["a.yml", "b.yml"], ["a.py", "b.py"], ["pyproject.toml", "a.py"]])
def test_a_second_file_never_replaces_the_first(world, listed):
    texts = {"yml": "dependencies: [jq]", "py": SCRIPT.format("dependencies = []"), "toml": "[project]"}
    for name in listed:
        (world.app / name).write_text(texts[name.rpartition(".")[2]])
    with pytest.raises(UsageError, match=r"second conda environment|two projects"):
        read_requirements(world.recipe(listed))


def test_a_lock_and_its_project_count_in_any_order(world):
    for name in ("uv.lock", "pyproject.toml"):
        (world.app / name).touch()
    assert read_requirements(world.recipe(["uv.lock", "pyproject.toml"])).project.lock.name == "uv.lock"


def test_an_environment_in_a_list_has_its_variables(world):
    (world.app / "environment.yml").write_text("dependencies: [jq]\nvariables: {MODE: fast}")
    assert declared_variables(world.recipe(["environment.yml", "alpha"])) == {"MODE": "fast"}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("pyproject.toml", "x = " + "[" * 5000, "nested too deeply"),
        ("requirements.txt", "-r file://[x", "not a URL"),
        ("requirements.txt", "-r a\0b", "not text"),
    ],
    ids=["nesting", "url", "nul"],
)
def test_bad_input_is_the_users_to_mend(world, name, text, cause):
    (world.app / name).write_text(text)
    with pytest.raises(UsageError, match=cause):
        world.lock(world.recipe(name))
