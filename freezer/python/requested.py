"""Which distributions a build needs, known without installing them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from freezer.base.errors import BuildError
from freezer.base.files import digest_of
from freezer.cache.digests import remembered_hash
from freezer.cache.stamps import stamp
from freezer.cache.store import Cache
from freezer.lock.declared.files import read_requirements
from freezer.lock.declared.sources import own_folders
from freezer.lock.existing import existing_environment
from freezer.lock.lockfile import Lock, LockedPackage
from freezer.python.environment import Environment
from freezer.python.toolchain import Toolchain
from freezer.recipe import Recipe


@dataclass(frozen=True)
class RequestedPackage:
    name: str
    version: str
    identity: str  # changes when the installed contents could


def packages_for(recipe: Recipe, lock: Lock, toolchain: Toolchain, cache: Cache) -> tuple[RequestedPackage, ...]:
    if prefix := existing_environment(recipe):
        environment = Environment(prefix)
        return tuple(
            RequestedPackage(name, version, _installed_identity(environment, name))
            for name, version in sorted(environment.versions().items())
        )
    packages, folders = lock.packages_on(toolchain.target.platform), own_folders(read_requirements(recipe))
    for package in packages:
        _refuse_replaced(package, folders, cache)
    return tuple(
        RequestedPackage(package.name, package.version, _locked_identity(package, recipe, lock, toolchain, cache))
        for package in packages
    )


def _refuse_replaced(package: LockedPackage, folders: Sequence[Path], cache: Cache) -> None:
    """People build a wheel again under the same version, and uv's cache and ours would go on giving the old one."""
    places = (*folders, *(folder / package.name for folder in folders))  # an index has a folder for each package
    files = [file for place in places if (file := place / package.file).is_file()]
    if package.source or not (files and package.hashes):
        return
    if not any(f"sha256:{remembered_hash(file, cache)}" in package.hashes for file in files):
        raise BuildError(
            f"{files[0]} has changed: it does not have the hash that the lock records.",
            f"If you made that change, run `freezer lock --upgrade-package {package.name}`.",
        )


def _locked_identity(package: LockedPackage, recipe: Recipe, lock: Lock, toolchain: Toolchain, cache: Cache) -> str:
    target = toolchain.target
    parts: list[object] = [package.name, package.version, package.hashes, target.python, target.platform.name]
    parts.append(package.glibc)  # which chooses among the hashes of a lock that names no file
    if package.build:
        options = [line for line in lock.inputs.requirements if line.startswith("--")]
        parts += [toolchain.versions, package.build_constraints, options]
    if source := package.source:
        parts += [source.commit, source.subdirectory]
        if source.path and (path := recipe.folder / source.path).is_file():  # a folder counts by what it builds
            parts.append(remembered_hash(path, cache))
    return digest_of(*parts)


def _installed_identity(environment: Environment, name: str) -> str:
    return digest_of([(file.path, file.sha256, stamp(file.source.stat())) for file in environment.files(name)])
