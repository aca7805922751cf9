"""Having uv install locked packages, and build those that come as source.

pypa/installer would lay a wheel out for any platform, but it neither fetches nor builds, and it unpacks every time:
seconds for torch, which uv links from its cache at once.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import parse_wheel_filename

from freezer.base.errors import BuildError, FreezerError
from freezer.base.files import digest_of
from freezer.base.progress import Step
from freezer.lock.declared.sources import ProjectSources
from freezer.lock.lockfile import Lock, LockedPackage
from freezer.lock.sources import OwnSources, Sources, local_path
from freezer.lock.tags import no_wheel, takes_wheel, uv_platform
from freezer.lock.torch import pages_for
from freezer.lock.uv import HashMismatchError, SourceBuildError, UnsolvableError, Uv, scratch_folder
from freezer.python import records
from freezer.python.build_variables import variables_digest
from freezer.python.environment import Environment
from freezer.python.toolchain import Toolchain
from freezer.recipe import Recipe
from freezer.source.copies import copy_for_building
from freezer.source.project import tree_to_build
from freezer.target import Platform

_BINARY_FLAGS = ("--no-binary", "--only-binary")
_ABOUT_COMPILING = re.compile(r"\b(compiler|linker|cc|gcc|gfortran)\b", re.IGNORECASE)
_COMPILERS = ("cc", "c++", "gcc", "g++", "clang", "clang++", "gfortran")
_NO_COMPILER = '#!/bin/sh\n: > "${0%/*}/called"\nexit 1\n'
# Dates in generated files, and the order of sets in generated code.
_REPRODUCIBLE = {"SOURCE_DATE_EPOCH": "315532800", "PYTHONHASHSEED": "0"}


@dataclass(frozen=True)
class Installer:
    uv: Uv
    sources: ProjectSources
    lock: Lock
    toolchain: Toolchain
    python: Path
    platform: Platform
    host: Platform
    step: Step
    ships: bool = True
    recipe: Recipe | None = None
    prefix: Path = Path()

    def create(self, prefix: Path, packages: Sequence[LockedPackage]) -> Environment:
        environment = self.empty(prefix)
        replace(self, prefix=environment.prefix)._fill(packages)
        # uv unpacks wheels at the same time, so which one's file it leaves at a shared path is chance.
        for name, paths in records.contested_paths(environment).items():
            with scratch_folder() as scratch:
                alone = self.empty(scratch)
                replace(self, prefix=scratch)._fill([package for package in packages if package.name == name])
                records.keep_own_files(environment, name, paths, alone)
        return self.finish(Environment(environment.prefix))

    def empty(self, prefix: Path) -> Environment:
        with scratch_folder() as scratch:
            command = ["venv", "--relocatable", "--no-project", "--allow-existing", f"--python={self.python}"]
            self.uv.run([*command, prefix.absolute()], Sources(), scratch, "Making the environment")
        return Environment(prefix.absolute())

    def finish(self, environment: Environment) -> Environment:
        if self.ships:
            records.clean_records(environment)
            records.move_to_layout(environment, self.toolchain.target)
        return Environment(environment.prefix)

    def _fill(self, packages: Sequence[LockedPackage]) -> None:
        alike: dict[object, list[LockedPackage]] = defaultdict(list)
        for package in packages:
            if not package.build:
                tied = tuple(self.sources.tied.get(package.name, ()))
                alike[package.glibc, bool(package.hashes), tied].append(package)
            elif self.platform != self.host and self._has_wheel_elsewhere(package):
                raise no_wheel(f"{package.name} {package.version}", self.platform)
        for group in alike.values():
            self._install_wheels(group)
        for package in packages:
            if package.build:
                with scratch_folder() as scratch:
                    self.build(package, self._line(package, scratch))

    def _has_wheel_elsewhere(self, package: LockedPackage) -> bool:
        """Then it has native code: a pure wheel would serve every platform."""
        return any(
            (pin.name, pin.version, pin.build) == (package.name, package.version, False) for pin in self.lock.packages
        )

    def _install_wheels(self, packages: Sequence[LockedPackage]) -> None:
        with scratch_folder() as scratch:
            lines = [self._line(package, scratch) for package in packages]
            platform = f"--python-platform={uv_platform(self.platform, packages[0].glibc)}"
            try:
                self._install(packages, lines, platform, "--only-binary=:all:")
            except _NotOffered as error:
                if len(packages) > 1:  # no one way of searching has them all
                    self._install_wheels(packages[: len(packages) // 2])
                    return self._install_wheels(packages[len(packages) // 2 :])
                if packages[0].file:
                    raise
                try:  # a lock that names no file accepts the source too, and may not say that there is no wheel
                    self.build(packages[0], lines[0])
                except _NotOffered:
                    raise error from None

    def build(self, package: LockedPackage, line: str, *, is_native: bool = False) -> None:
        """Build from source. The compiler is a large download, so a first try shows whether it is called at all."""
        foreign = [f"--python-platform={uv_platform(self.platform)}"] if self.platform != self.host else []
        self.step.note(f"building {package.name}".strip())
        if not foreign and (self.lock.conda is None or not self.platform.system.compiles_source_packages):
            return self._install([package], [line], variables=_REPRODUCIBLE)
        if (foreign or not is_native) and self._builds_without_compiler(package, line, foreign):
            return
        self._install([package], [line], "--reinstall", variables=_REPRODUCIBLE | self.toolchain.compiler_variables())

    def _builds_without_compiler(self, package: LockedPackage, line: str, foreign: Sequence[str]) -> bool:
        with scratch_folder() as scratch:
            called, path = scratch / "called", os.pathsep.join([str(scratch), os.environ.get("PATH", os.defpath)])
            for name in _COMPILERS:
                (scratch / name).write_text(_NO_COMPILER, encoding="ascii")
                (scratch / name).chmod(0o755)
            try:
                variables = {**_REPRODUCIBLE, "CC": "cc", "CXX": "c++", "PATH": path}
                self._install([package], [line], *foreign, variables=variables)
                return bool(foreign) or (self._is_pure(package.name) and not called.exists())
            except SourceBuildError as error:
                if foreign and (called.exists() or error.made_other_platform):
                    raise no_wheel(f"{package.name} {package.version}".strip(), self.platform, error.details) from error
                if foreign or not (called.exists() or _ABOUT_COMPILING.search(error.details)):
                    raise
                return False

    def _is_pure(self, name: str) -> bool:
        folders = Environment(self.prefix).metadata_folders
        return all(b"-none-any" in (folders[one] / "WHEEL").read_bytes() for one in ([name] if name else folders))

    def _install(
        self, packages: Sequence[LockedPackage], lines: Sequence[str], *flags: str, variables: Mapping[str, str] = {}
    ) -> None:
        """Hashes guard every file from an index, so it is safe to look in one source after another."""
        errors: list[FreezerError] = []
        for sources in self._sources_for(packages):
            try:
                return self._run(packages, lines, sources, flags, variables)
            except SourceBuildError:
                raise
            except FreezerError as error:
                errors.append(error)
        raise _explained(errors[0], packages)

    def _sources_for(self, packages: Sequence[LockedPackage]) -> Iterator[Sources]:
        ways = list(self.sources.ways_for(packages[0].name))
        if not packages[0].file and packages[0].hashes:  # such a lock may hold a public version of an own package
            ways += [_unguarded(way) for way in ways if way.own]
        for way in ways:
            yield way.with_links(way.mirrored_pages(package.name for package in packages))
        if pages := pages_for(packages):
            yield ways[0].with_links(pages)
        if ways[0].without_mirrors() not in ways and not ways[0].no_index:  # a mirror may have its own builds
            yield ways[0].without_mirrors()
        if len(packages) == 1 and (file := _in_folders(packages[0], ways[0])):
            # uv takes the best wheel that a folder has, whatever its hash, and one may have been added.
            with scratch_folder() as scratch:
                (scratch / "index.html").write_text(f'<a href="{file.as_uri()}">{file.name}</a>', encoding="utf-8")
                yield Sources(no_index=True, find_links=((scratch / "index.html").as_uri(),))

    def _run(
        self,
        packages: Sequence[LockedPackage],
        lines: Sequence[str],
        sources: Sources,
        flags: Sequence[str],
        variables: Mapping[str, str],
    ) -> None:
        first = packages[0]
        doing = f"Building {first.name or 'the project'}" if variables else "Installing the locked packages"
        builders = first.build_constraints
        command = ["pip", "install", "--no-deps", "--no-compile-bytecode", *flags]
        command.append(f"--python={Environment(self.prefix).python}")
        with scratch_folder() as scratch:
            if builders:
                (scratch / "build.txt").write_text("\n".join(builders), encoding="utf-8")
                sources = sources.with_variables({"UV_BUILD_CONSTRAINT": (scratch / "build.txt").as_uri()})
            if (folder := local_path(lines[0].rpartition(" @ ")[2])) and folder.is_dir():
                # uv would keep the wheel of each new copy in its cache, and never use it again.
                wheel = self._wheel_of(folder, sources.with_variables(variables), scratch, doing)
                self.uv.run([*command, "--no-cache", "--no-index", wheel], Sources(), scratch, doing)
                return
            (scratch / "locked.txt").write_text("\n".join([*sources.as_lines(), *lines, ""]), encoding="utf-8")
            command += ["--requirements=locked.txt", f"--index-strategy={sources.strategy}"]
            is_binary = "--only-binary=:all:" in flags
            command += [flag for flag in sources.flags if not (is_binary and flag.startswith(_BINARY_FLAGS))]
            command += [f"--no-binary={first.name}"] if first.build and first.file and not first.source else []
            command += ["--require-hashes"] if all(package.hashes for package in packages) else []
            keyed = {**variables, "FREEZER_BUILDERS": digest_of(builders, variables_digest() if self.ships else "")}
            settings = self.sources.settings_to_build(first.name, keyed) if variables else {}
            self.uv.run(command, sources, scratch, doing, settings)

    def _wheel_of(self, folder: Path, sources: Sources, scratch: Path, doing: str) -> Path:
        command = ["build", "--wheel", "--out-dir=built", f"--project={scratch}", str(folder)]
        command += [f"--python={Environment(self.prefix).python}", f"--index-strategy={sources.strategy}"]
        command += [flag for flag in sources.flags if not flag.startswith(_BINARY_FLAGS)]
        command += ["--no-index"] if sources.no_index else []
        self.uv.run(
            command, sources.with_variables(sources.as_variables()), scratch, doing, self.sources.build_settings
        )
        wheel = next((scratch / "built").glob("*.whl"))
        if not any(takes_wheel(self.platform, tag.platform) for tag in parse_wheel_filename(wheel.name)[3]):
            error = SourceBuildError(
                f"{doing} gave {wheel.name}, which is not for {self.platform.name}.", "Build there."
            )
            error.made_other_platform = True
            raise error
        return wheel

    def _line(self, package: LockedPackage, scratch: Path) -> str:
        if not (package.source and package.source.path):
            return self.sources.line(package)
        assert self.recipe is not None
        path = (self.recipe.folder / package.source.path).resolve()
        if path.is_dir():
            path = copy_for_building(tree_to_build(self.recipe, path), scratch / package.name)
        return self.sources.line(package, path)


def _explained(error: FreezerError, packages: Sequence[LockedPackage]) -> FreezerError:
    package = packages[0]
    if not isinstance(error, UnsolvableError | HashMismatchError):
        return error
    is_about_builder = isinstance(error, UnsolvableError) or error.package != package.name
    if package.build and is_about_builder and re.search("Failed to (download and )?build", error.details):
        fix = "Add the index that has the locked build requirements, or run `freezer lock --upgrade`."
        return BuildError(error.cause, fix, details=error.details)
    if len(packages) > 1 or not package.file:
        fix = "Add the index that has the locked files to pip's settings, or run `freezer lock --upgrade`."
        return _NotOffered(error.cause, fix, details=error.details)
    problem = "no source offers it"
    if isinstance(error, HashMismatchError):
        problem = "what the sources offer in its place does not have the hash that the lock records"
    return _NotOffered(
        f"The lock names {package.file} for {package.name}, and {problem}.",
        "Add the index or folder that has that file to pip's settings. If you trust what they offer now, run "
        f"`freezer lock --upgrade-package {package.name}`.",
        details=error.details,
    )


def _unguarded(sources: Sources) -> Sources:
    own = sources.own
    extras = (*own.indexes, *sources.extra_indexes)
    return replace(sources, own=OwnSources(), extra_indexes=extras).with_links(own.links)


def _in_folders(package: LockedPackage, sources: Sources) -> Path | None:
    folders = filter(None, map(local_path, (*sources.own.links, *sources.find_links)))
    files = (folder / package.file for folder in folders if not (package.build or package.source))
    return next((file for file in files if file.is_file()), None)


class _NotOffered(BuildError):
    """No source has the locked files."""
