"""A project that its own backend builds: the app, or a path requirement.

Nothing says which files, variables or programs a backend reads, so it runs at each build.
"""

import filecmp
import os
import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from importlib.metadata import EntryPoints
from pathlib import Path

from freezer.base.errors import UsageError
from freezer.base.files import digest_of, hash_file
from freezer.base.progress import Progress
from freezer.base.text import listed
from freezer.lock.lockfile import Lock, LockedPackage
from freezer.lock.uv import SourceBuildError, scratch_folder
from freezer.python.environment import Environment, InstalledFile
from freezer.python.install import installing
from freezer.python.installer import Installer
from freezer.python.toolchain import Toolchain
from freezer.recipe import Recipe
from freezer.source.copies import NO_VERSION, copy_for_building, lacks_history, settings_of
from freezer.source.project import tree_to_build
from freezer.source.tree import SourceTree

CacheEntry = Callable[[object, Callable[[Path], object]], Path]  # the folder for a key, filled first if it is new

_COMPILES = ("ext-modules", "ext_modules", "scikit_build", "maturin")


@dataclass(frozen=True)
class BuiltProject:
    name: str
    version: str
    files: list[InstalledFile]
    entry_points: EntryPoints
    site_packages: Path
    homes: dict[str, Path]  # the folder of the checkout that holds each top-level package or module of the wheel

    def original_of(self, file: InstalledFile) -> Path:
        """The user's own file for a module that the wheel has unchanged, since messages should name that one."""
        home = self.homes.get(file.path.partition("/")[0])
        original = home / file.path if home and file.path.endswith(".py") else None
        is_same = original and original.is_file() and filecmp.cmp(original, file.source, shallow=False)
        return original if original and is_same else file.source


def built_project(
    recipe: Recipe, lock: Lock, toolchain: Toolchain, entry: CacheEntry, *, offline: bool, progress: Progress
) -> BuiltProject | None:
    if not recipe.environment.project:
        return None
    tree = tree_to_build(recipe, (recipe.folder / recipe.environment.project).resolve())
    with (
        installing("Build the project", lock, toolchain, recipe, offline, progress) as installer,
        scratch_folder() as scratch,
    ):
        built = _build(tree, installer, scratch, recipe.app.version, lock.build_constraints)
        ((name, version),) = built.versions().items()
        installer.step.note(f"{name} {version}")
        environment = Environment(entry(_contents(built, name), lambda folder: _keep(built.prefix, folder)))
    if lacks_history(tree) and version == NO_VERSION and "version" not in recipe.app.model_fields_set:
        progress.warn(f"{name} takes its version from git and has no history, so it is {version}. Set [app] version.")
    files = environment.files(name)
    if all(".dist-info/" in file.path for file in files):
        raise UsageError(
            f"The wheel that {tree.root} builds is empty.",
            "Name the project's packages in its build settings, or use `requirements` in place of `project`.",
        )
    homes = _homes(tree, (file.path for file in files))
    return BuiltProject(name, version, files, environment.entry_points(name), environment.site_packages, homes)


def built_identity(
    root: Path, recipe: Recipe, lock: Lock, toolchain: Toolchain, *, offline: bool, progress: Progress
) -> tuple[str, str]:
    """The version of what the folder of a path requirement builds now, and a digest of its files."""
    pins = (pin for pin in lock.packages if pin.source and (recipe.folder / pin.source.path).resolve() == root)
    builders = next((pin.build_constraints for pin in pins if pin.source and pin.source.path), ())
    with (
        installing(f"Build {root.name}", lock, toolchain, recipe, offline, progress) as installer,
        scratch_folder() as scratch,
    ):
        built = _build(tree_to_build(recipe, root), installer, scratch, NO_VERSION, builders)
        ((name, version),) = built.versions().items()
        return version, _contents(built, name)


def _build(
    tree: SourceTree, installer: Installer, scratch: Path, version: str, builders: tuple[str, ...]
) -> Environment:
    """`builders` are the locked packages that its build needs."""
    copy = copy_for_building(tree, scratch / "source", version)
    environment, settings = installer.empty(scratch / "built"), settings_of(tree.root)
    is_native = any(word in settings for word in _COMPILES)
    package = LockedPackage("", build_constraints=builders)
    try:
        replace(installer, prefix=environment.prefix).build(package, copy.as_uri(), is_native=is_native)
    except SourceBuildError as error:
        error.fix = _advice(tree, error.details) or error.fix
        raise
    return installer.finish(environment)


def _advice(tree: SourceTree, output: str) -> str | None:
    """For a failure that comes of what the copy lacks."""
    ending = "\n".join(line for line in output.splitlines() if "rror" in line)
    if missed := [name.rstrip("/") for name in tree.ignored if name.rstrip("/") in ending]:
        return f"git ignores {listed(missed)}, so the build does not get it. To let it in, name it in [app] include."
    if lacks_history(tree) and not shutil.which("git"):
        return "The version comes from git. Install git, or set SETUPTOOLS_SCM_PRETEND_VERSION to the version."
    return None


def _contents(environment: Environment, name: str) -> str:
    files = environment.files(name)
    return digest_of([(file.path, hash_file(file.source), os.access(file.source, os.X_OK)) for file in files])


def _keep(prefix: Path, folder: Path) -> None:
    shutil.copytree(prefix, folder, symlinks=True, dirs_exist_ok=True, copy_function=shutil.move)


def _homes(tree: SourceTree, paths: Iterable[str]) -> dict[str, Path]:
    """For each top-level name, the folder below which most of its files have the same path as in the wheel."""
    in_wheel = {path for path in paths if path.endswith(".py")}
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for name in (name for name in tree.names if name.endswith(".py")):
        parts = name.split("/")
        for start, top in enumerate(parts):
            if "/".join(parts[start:]) in in_wheel:
                votes[top]["/".join(parts[:start])] += 1
    return {top: tree.root / min(found, key=lambda home: (-found[home], len(home))) for top, found in votes.items()}
