"""Making a new lock from a request, and from what stays of the old one."""

import sys
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import Distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from freezer.base.errors import BuildError, FreezerError, UsageError
from freezer.base.progress import Progress
from freezer.lock.conda import LockedConda
from freezer.lock.conda.locking import lock_conda
from freezer.lock.declared.handover import Handover
from freezer.lock.lockfile import Lock, LockedPackage, Source, pins_on
from freezer.lock.request import LATEST_PATCH, Request
from freezer.lock.requirements import ProjectFiles, parse_need, relative_path
from freezer.lock.solving.app import pin_app
from freezer.lock.solving.builders import Builders
from freezer.lock.solving.pinning import Pinned, Pinning
from freezer.lock.solving.resolver import Resolver
from freezer.lock.solving.tools import TOOL_METADATA, TOOLS
from freezer.lock.sources import pip_sources
from freezer.lock.staleness import refused_by_hashes
from freezer.lock.torch import variant_of
from freezer.lock.uv import SourceBuildError, UnsolvableError, scratch_folder
from freezer.target import PLATFORMS, Platform

Upgrade = bool | tuple[str, ...]
_BUILDS_AT_ONCE = 4


def solve(request: Request, kept: Lock, upgrade: Upgrade, progress: Progress) -> Lock:
    """The request's platform has to resolve; the others are covered where they can be."""
    platform, host = request.platform, request.host
    platforms = [platform, *(one for one in PLATFORMS.values() if one != platform)]
    if kept.inputs.device != request.inputs.device:
        kept = replace(
            kept, packages=tuple(pin.as_preference() if "+" in pin.version else pin for pin in kept.packages)
        )
    refused = refused_by_hashes(kept, request)
    kept = replace(kept, packages=tuple(pin.as_preference() if pin in refused else pin for pin in kept.packages))
    # Another Python or platform takes other files: old versions are still preferred, but their hashes say nothing.
    hashed_for = [one for one in platforms if one.name in kept.platforms and kept.python == request.short_python]
    base = Resolver(request.uv, _full_version(request), request.recipe.folder, pip_sources(), (), host=host)
    # A new source of the project's own may have a package that came from elsewhere.
    has_new_source = kept.format > 2 and kept.inputs.own_sources < request.inputs.own_sources
    pinning = Pinning(
        platforms, () if has_new_source else hashed_for, progress.warn, request.inputs.device, tells_of_newer=True
    )

    def pin_conda() -> LockedConda | None:
        if request.conda is None:
            return None
        return lock_conda(request.conda, kept.conda, upgrade, offline=request.uv.offline, progress=progress)

    with ThreadPoolExecutor(2) as pool:
        pending_conda = pool.submit(pin_conda)
        pending_tools = pool.submit(_pin_tools, base, kept, hashed_for, bool(upgrade), progress)
        resolver = replace(base, preferred=kept.packages)
        if request.conda and request.conda.specs and (conda := pending_conda.result()):
            lines = {one: conda.python_constraints(one) for one in platforms}
            supplied = {one: [parse_need(line, base.folder, "conda") for line in lines[one]] for one in platforms}
            resolver = replace(resolver, from_conda=supplied)
        app, sources = pin_app(request, resolver, pinning, upgrade)
        conda, tools = pending_conda.result(), pending_tools.result()
    covered = _covered(request, kept, app, {**tools.failures, **app.failures}, progress)
    files = request.requirements.project
    itself = Source(path=relative_path(files.folder, base.folder)) if files and files.is_app else None
    packages = [_described(pin, request) for pin in app.merged(covered) if not (itself and pin.source == itself)]
    if request.uv.offline:
        _require_current_metadata(packages, request)
    builders = Builders(request, sources, base.python)
    return Lock(
        request.short_python,
        variant_of(app.by_platform[platform], platform),
        tuple(one.name for one in covered),
        request.inputs,
        _with_builders(packages, builders, kept, upgrade, progress),
        tools.merged(sorted(tools.by_platform)),  # they run on the machine that builds, covered or not
        conda=conda,
        build_constraints=builders.pin(LockedPackage("", source=itself), kept.build_constraints) if itself else (),
    )


def _full_version(request: Request) -> str:
    if request.python != request.short_python:
        return request.python
    is_own = not request.conda and request.python == "{}.{}".format(*sys.version_info)
    return f"{request.python}.{sys.version_info.micro if is_own else LATEST_PATCH}"


def _pin_tools(
    base: Resolver, kept: Lock, hashed_for: Collection[Platform], upgrading: bool, progress: Progress
) -> Pinned:
    """What builds Nuitka is not pinned: its wheel is a copy of its Python files, and none of them ships."""
    platforms = sorted(PLATFORMS.values(), key=lambda one: one != base.host)
    versions = {pin.name: pin.version for pin in kept.tools if pin.file}
    are_ours = all(need.name in versions and versions[need.name] in SpecifierSet(need.specifier) for need in TOOLS)
    if are_ours and len(hashed_for) == len(platforms) and not upgrading:
        pins = {one: {pin.name: replace(pin, marker="") for pin in pins_on(kept.tools, one)} for one in platforms}
        return Pinned(pins, {})
    with scratch_folder() as scratch:
        (scratch / "uv.toml").write_text(TOOL_METADATA, encoding="ascii")
        (scratch / "pyproject.toml").write_text("[tool.uv.workspace]\n", encoding="ascii")
        resolver = replace(base, needs=TOOLS, preferred=kept.tools, project=Handover(scratch))
        try:
            return Pinning(platforms, hashed_for, progress.warn).pin(replace(resolver, subject="freezer's own tools"))
        except UnsolvableError as error:
            fix = "Your requirements are not the cause. pip's index must offer these, and its constraints allow them."
            raise BuildError(error.cause, fix, details=error.details) from error


def _covered(
    request: Request, kept: Lock, app: Pinned, failures: dict[Platform, FreezerError], progress: Progress
) -> list[Platform]:
    platform = request.platform
    if platform in failures:
        raise failures[platform]
    for lost in (one for one in failures if one.name in kept.platforms):
        progress.warn(f"The lock no longer covers {lost.name}. {failures[lost].cause}")
    covered = sorted(set(PLATFORMS.values()) - failures.keys())
    for other, namesakes in _namesakes(request, app).items():
        names = ", ".join(pin.name for pin in namesakes)
        problem = f"On {other.name} the project has no source of its own for {names}"
        accepted = {(pin.name, pin.version) for pin in kept.packages_on(other) if not pin.source}
        if other == platform:
            progress.warn(f"{problem}, so an index's is used.")
        elif other in covered and not accepted.issuperset((pin.name, pin.version) for pin in namesakes):
            covered.remove(other)
            if other.name in kept.platforms:
                progress.warn(f"{problem}, so the lock no longer covers it; `--platform` takes an index's.")
    return covered


def _namesakes(request: Request, app: Pinned) -> dict[Platform, list[LockedPackage]]:
    """By platform, the packages that come from an index there, and from the project's own source elsewhere.

    That may be an oversight, so such a platform is locked only on request.
    """
    if request.requirements.project is None:
        return {}
    own = {name for pins in app.by_platform.values() for name, pin in pins.items() if pin.source}
    found = {
        one: [pins[name] for name in sorted(own & pins.keys()) if not pins[name].source]
        for one, pins in app.by_platform.items()
    }
    return {platform: pins for platform, pins in found.items() if pins}


def _described(package: LockedPackage, request: Request) -> LockedPackage:
    """Of a path, the lock holds a digest of its dependencies, and the version that uv's answer lacks."""
    if not (package.source and package.source.path):
        return package
    path = (request.recipe.folder / package.source.path).resolve()
    source = replace(package.source, metadata=request.reader.path_digest(path))
    return replace(package, version=package.version or _version_of(path, request), source=source)


def _require_current_metadata(packages: Sequence[LockedPackage], request: Request) -> None:
    """Offline, uv cannot be told to ask a folder's backend again."""
    versions = {pin.name: pin.version for pin in packages}
    paths = {pin.name: request.recipe.folder / pin.source.path for pin in packages if pin.source and pin.source.path}
    for name, path in paths.items():
        needs = map(Requirement, request.reader.computed(path.resolve(), ()) if path.is_dir() else ())
        for need in (need for need in needs if not (need.marker or need.url)):
            version = versions.get(canonicalize_name(need.name))
            if version is None or (version and not need.specifier.contains(version, prereleases=True)):
                raise UsageError(f"{name} needs {need}, which cannot be locked offline.", "Lock without --offline.")


def _version_of(tree: Path, request: Request) -> str:
    version = request.reader.declared(ProjectFiles(tree / "pyproject.toml")).version
    if not version:
        # It may need the locked compiler; the build itself will tell.
        with suppress(SourceBuildError), request.reader.backend().metadata(tree) as metadata:
            version = Distribution.at(metadata).version
    return version and str(Version(version))


def _with_builders(
    packages: Sequence[LockedPackage], builders: Builders, kept: Lock, upgrade: Upgrade, progress: Progress
) -> tuple[LockedPackage, ...]:
    request = builders.request
    earlier = {pin.name: pin for pin in kept.packages if pin.build_constraints}

    def pin(package: LockedPackage) -> tuple[str, ...]:
        old = earlier.get(package.name, LockedPackage(package.name))
        is_same = (old.hashes, old.source, kept.python) == (package.hashes, package.source, request.short_python)
        if is_same and old.build_constraints and not upgrade and not (old.source and old.source.path):
            return old.build_constraints
        try:
            return builders.pin(package, old.build_constraints)
        except FreezerError as error:
            if package.applies_to(request.platform):
                raise
            progress.warn(f"What builds {package.name}, which another platform needs, is not pinned. {error.cause}")
            return ()

    with ThreadPoolExecutor(_BUILDS_AT_ONCE) as pool:
        pending = {package: pool.submit(pin, package) for package in packages if package.build}
    return tuple(replace(one, build_constraints=pending[one].result()) if one.build else one for one in packages)
