import hashlib
import json
import subprocess
import sys
import sysconfig

import pytest

from freezer.base.errors import BuildError, UsageError
from freezer.lock.lockfile import Lock
from freezer.lock.locking import lock_changes
from freezer.lock.uv import explain_failure
from freezer.python.environment import Environment
from freezer.python.install import tool_environment_for
from freezer.python.interpreter import find_interpreter
from freezer.target import WINDOWS_X86_64
from freezer.target.host import host_platform
from tests.lock import channel
from tests.lock.world import BACKEND, LINUX, WINDOWS, project, publish, serving, wheel


def files_of(environment, name):
    return {file.path: file for file in environment.files(name) if ".dist-info/" not in file.path}


def test_an_environment_can_be_moved_and_lists_its_files(world):
    publish(world.index, "alpha", "1", extra_files={"alpha-1.data/data/lib/libalpha.so": "native"})
    moved = Environment(world.install(world.recipe(["alpha"])).prefix.rename(world.root / "moved"))
    subprocess.run([moved.python, "-c", "import alpha"], check=True)
    files = {file.path: file.sha256 for file in moved.files("Alpha")}
    assert set(files) == {
        "../../libalpha.so",
        "alpha.py",
        *(f"alpha-1.dist-info/{name}" for name in ("METADATA", "RECORD", "WHEEL")),
    }
    assert files["../../libalpha.so"] == hashlib.sha256(b"native").hexdigest()


@pytest.mark.parametrize(("option", "make"), [("--find-links", wheel), ("--extra-index-url", publish)])
def test_a_wheel_that_was_built_again_in_the_projects_folder_is_not_taken_from_the_cache(world, option, make):
    recipe = world.recipe([f"{option} wheels", "alpha"])
    make(world.app / "wheels", "alpha", "1")
    before = world.requested(recipe)
    make(world.app / "wheels", "alpha", "1", code="changed = True")
    with pytest.raises(BuildError, match="has changed"):
        world.requested(recipe)
    old, new = world.lock(recipe), world.lock(recipe, upgrade=("alpha",))
    assert lock_changes(old, new, host_platform()) == ("alpha 1: another file",)
    assert world.requested(recipe) != before


def test_a_changed_wheel_is_refused_even_after_locking_again(world):
    publish(world.index, "alpha", "1")
    world.lock(world.recipe(["alpha"]))
    publish(world.index, "alpha", "1", code="changed = True")
    world.setenv("UV_CACHE_DIR", str(world.root / "empty-cache"))
    with pytest.raises(BuildError, match="does not have the hash"):
        world.install(world.recipe(["alpha>0"]))


def test_offline_uses_the_cache_alone(world):
    publish(world.index, "alpha", "1")
    with serving(world.index) as (address, _):
        world.setenv("PIP_INDEX_URL", f"http://{address}")
        recipe = world.recipe(["alpha"])
        world.install(recipe)
    assert world.install(recipe, offline=True).versions() == {"alpha": "1"}
    world.setenv("UV_CACHE_DIR", str(world.root / "empty-cache"))
    with pytest.raises(BuildError, match="--offline"):
        world.install(recipe, offline=True)


def test_a_full_disk_is_named():
    output = "error: Failed to download `torch`\n  Caused by: No space left on device (os error 28)"
    assert explain_failure(output, "Installing", offline=False).cause == "Installing failed: the disk is full."


def test_each_backend_gets_its_own_tools(world):
    recipe = world.recipe()
    lock = world.lock(recipe)
    interpreter = find_interpreter(recipe, lock, offline=True)
    tools = tool_environment_for(lock, "nuitka", world.toolchain(), world.root / "tools", offline=False, progress=world)
    assert set(tools.versions()) == {"nuitka", "patchelf"}
    assert interpreter.executable.is_relative_to(sys.base_prefix)
    assert (interpreter.stdlib / "os.py").is_file()


def test_a_python_that_cannot_be_had(world):
    with pytest.raises(BuildError, match=r"Python 3\.99 is not installed"):
        find_interpreter(world.recipe(), Lock("3.99"), offline=True)


def test_an_editable_path_is_copied_and_its_tree_is_left_alone(world):
    publish(world.index, "alpha", "1")
    tree = project(world.root / "my lib")
    wheel(world.app, "vendored", "1")
    recipe = world.recipe(["-e ../my lib", "./vendored-1-py3-none-any.whl"])
    assert world.requested(recipe)["mine"].version == "1.0"
    world.install(recipe)
    (tree / "mine.py").write_text("VALUE = 2\n")
    world.lock(recipe, locked=True)
    assert files_of(world.install(recipe), "mine")["mine.py"].source.read_text() == "VALUE = 2\n"
    assert not (tree / "litter").exists()
    assert not list((world.root / "uv-cache").rglob("mine.py"))
    assert 'source.path = "../my lib"' in world.lock_text()
    assert world.root.name not in world.lock_text()


def test_the_apps_data_is_no_part_of_its_own_project(world):
    publish(world.index, "alpha", "1")
    project(world.app)
    (world.app / "weights.bin").write_text("before")
    recipe = world.recipe(["."], '[[data]]\nsource = "weights.bin"')
    (world.app / "backend.py").write_text(f"{BACKEND}assert not pathlib.Path('weights.bin').exists()")
    assert "mine.py" in files_of(world.install(recipe), "mine")


def test_a_git_requirement_stays_at_its_commit_until_upgraded(world):
    def commit(code):
        project(tree, code)
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for arguments in (["init", "-b", "main"], ["add", "."], ["commit", "-m", code]):
            subprocess.run([*git, *arguments], cwd=tree, check=True, capture_output=True)

    publish(world.index, "alpha", "1")
    tree = world.root / "repository"
    commit("first = 1")
    requirement = f"mine @ git+{tree.as_uri()}@main"
    assert world.requested(world.recipe([requirement]))["mine"].version == "1.0"
    commit("second = 2")
    recipe = world.recipe([requirement, "alpha"])
    assert files_of(world.install(recipe), "mine")["mine.py"].source.read_text() == "first = 1"
    world.lock(recipe, upgrade=("mine",))
    assert files_of(world.install(recipe), "mine")["mine.py"].source.read_text() == "second = 2"


@pytest.mark.parametrize("style", ["path", "finder", "editables"])
def test_an_existing_environment_with_an_editable_install(world, style):
    publish(world.index, "alpha", "1")
    existing = world.install(world.recipe(["alpha"]))
    package = world.root / "project" / "mine"
    for name in ("mine/__init__.py", "mine/words.txt", "setup.py", "tests/__init__.py"):
        (package.parent / name).parent.mkdir(parents=True, exist_ok=True)
        (package.parent / name).touch()
    files = {
        "path": {"_mine.pth": str(package.parent)},
        "finder": {
            "__editable__.mine-1.pth": "import __editable___mine_finder",
            "__editable___mine_finder.py": f"MAPPING: dict[str, str] = {{'mine': {str(package)!r}}}",
        },
        "editables": {
            "_mine.pth": "import _editable_impl_mine",
            "_editable_impl_mine.py": f"F.map_module('mine', {str(package / '__init__.py')!r})",
        },
    }[style] | {"mine-1.dist-info/direct_url.json": json.dumps({"dir_info": {"editable": True}})}
    (existing.site_packages / "mine-1.dist-info").mkdir()
    for name, text in (files | {"mine-1.dist-info/RECORD": "".join(f"{name},,\n" for name in files)}).items():
        (existing.site_packages / name).write_text(text)

    recipe = world.recipe(more=f'use = "../{existing.prefix.name}"')
    assert world.lock(recipe).packages == ()
    assert set(files_of(world.install(recipe), "mine")) == {"mine/__init__.py", "mine/words.txt"}
    (existing.site_packages / "downloaded.bin").touch()
    assert [file.path for file in world.install(recipe).unrecorded_files()] == ["downloaded.bin"]
    before = world.requested(recipe)
    (package / "words.txt").write_text("edited")
    assert [name for name, one in world.requested(recipe).items() if one != before[name]] == ["mine"]
    with pytest.raises(UsageError, match="--locked"):
        world.lock(recipe, locked=True)


def test_a_mirror_with_only_the_fallback_wheel_does_not_hide_the_native_one(world):
    native = f"py3-none-{sysconfig.get_platform().replace('-', '_')}"
    for index in (world.index, world.root / "partial"):
        publish(index, "alpha", "1", code="kind = 'fallback'")
    for index in (world.index, world.root / "fuller"):
        publish(index, "alpha", "1", tag=native, code="kind = 'native'")
    world.setenv("PIP_EXTRA_INDEX_URL", " ".join((world.root / name).as_uri() for name in ("partial", "fuller")))

    environment = world.install(world.recipe(["alpha"]))

    assert "native" in (environment.site_packages / "alpha.py").read_text()


def test_installing_for_another_platform_gives_its_wheels_in_its_layout(world, monkeypatch):
    extra = {
        "native-1.data/scripts/tool": "#!python\nprint(1)\n",
        "native-1.data/data/share/words": "",
        "native-1.dist-info/entry_points.txt": "[console_scripts]\nnative = native:main\n",
    }
    for tag in (LINUX, WINDOWS):
        publish(world.index, "native", "1", tag=tag, code=f"# {tag}", extra_files=extra)
    project(world.root / "pure")
    publish(world.index, "alpha", "1")
    toolchain = world.toolchain(WINDOWS_X86_64)
    with channel.serving(world.root / "conda", monkeypatch):
        environment = world.install(world.recipe(["native", "../pure"], interpreter="locked"), toolchain=toolchain)
    files = {path: file.source.read_text() for path, file in files_of(environment, "native").items()}
    assert files == {"native.py": f"# {WINDOWS}", "../../Scripts/tool": "#!python\nprint(1)\n", "../../share/words": ""}
    assert environment.entry_points("native").names == {"native"}
    assert (set(files_of(environment, "mine")), toolchain.compiler_requests) == ({"mine.py"}, 0)


def test_only_a_package_that_calls_the_compiler_gets_one_and_not_for_another_platform(world, monkeypatch):
    publish(world.index, "alpha", "1")
    backend = project(world.root / "library") / "backend.py"
    toolchain = world.toolchain()
    with channel.serving(world.root / "conda", monkeypatch):
        recipe = world.recipe(["../library"], interpreter="locked")
        world.install(recipe, toolchain=toolchain)
    assert toolchain.compiler_requests == 0
    backend.write_text(
        backend.read_text() + "import os\n"
        "if os.environ['CC'] != 'the-locked-compiler': os.system('gcc'); raise SystemExit(1)\n"
    )
    assert "mine.py" in files_of(world.install(recipe, toolchain=toolchain), "mine")
    assert toolchain.compiler_requests == 1
    with pytest.raises(UsageError, match=r"mine 1\.0 has no wheel for windows-x86_64"):
        world.install(recipe, toolchain=world.toolchain(WINDOWS_X86_64))


def test_two_wheels_that_own_one_path_each_keep_their_file(world):
    for name in ("vision", "vision-headless"):
        publish(world.index, name, "1", extra_files={"cv/__init__.py": f"# {name}"})
    environment = world.install(world.recipe(["vision", "vision-headless"]))
    for name in ("vision", "vision-headless"):
        assert files_of(environment, name)["cv/__init__.py"].source.read_text() == f"# {name}"
    assert (environment.site_packages / "cv/__init__.py").read_text() == "# vision"
