"""Which distributions a build needs, known without installing them."""

from dataclasses import dataclass

from freezer.base.errors import BuildError
from freezer.base.files import digest_of
from freezer.cache.digests import remembered_hash
from freezer.cache.stamps import stamp
from freezer.cache.store import Cache
from freezer.lock.declared.files import read_requirements
from freezer.lock.declared.sources import LocalFiles, build_settings
from freezer.lock.existing import existing_environment
from freezer.lock.lockfile import Lock, LockedPackage
from freezer.python.build_variables import variables_digest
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
    requirements, packages = read_requirements(recipe), lock.packages_on(toolchain.target.platform)
    local = LocalFiles.of(requirements)
    for package in packages:
        _refuse_replaced(package, local, cache)
    options = [line for line in lock.inputs.requirements if line.startswith("--")]

    def identity(package: LockedPackage) -> str:
        target = toolchain.target
        parts: list[object] = [package.name, package.version, package.hashes, target.python, target.platform.name]
        parts.append(package.glibc)  # which chooses among the hashes of a lock that names no file
        source = package.source
        path = recipe.folder / source.path if source and source.path else None
        if package.build:
            parts += [toolchain.versions, package.build_constraints, options]
        if package.build and not (path and path.is_dir()):  # a folder counts by what it builds
            parts += [variables_digest(), build_settings(requirements.project)]
        if source:
            parts += [source.commit, source.subdirectory, path and path.is_file() and remembered_hash(path, cache)]
        return digest_of(*parts)

    return tuple(RequestedPackage(package.name, package.version, identity(package)) for package in packages)


def _refuse_replaced(package: LockedPackage, local: LocalFiles, cache: Cache) -> None:
    """People build a wheel again, and uv's cache and ours would go on giving the old one."""
    if package.source or not package.file:
        return
    places = (*local.folders, *(folder / package.name for folder in local.folders))  # an index has one for each
    files = [file for place in places if (file := place / package.file).is_file()]
    if any(f"sha256:{remembered_hash(file, cache)}" in package.hashes for file in files):
        return
    fix = f"If you made that change, run `freezer lock --upgrade-package {package.name}`."
    if files and all(digest.startswith("sha256:") for digest in package.hashes):
        raise BuildError(f"{files[0]} has changed: it does not have the hash that the lock records.", fix)
    if not files and package.name in local.only_here:
        raise BuildError(f"The lock names {package.file}, and your find-links have only other files of it.", fix)


def _installed_identity(environment: Environment, name: str) -> str:
    return digest_of([(file.path, file.sha256, stamp(file.source.stat())) for file in environment.files(name)])
