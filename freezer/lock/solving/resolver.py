"""One resolution, for one platform.

uv's --universal would do all platforms at once, but it does not look at wheels' tags: it takes a version whose only
wheel needs a newer glibc, or is for another platform.
"""

import re
import sys
import zipfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.pylock import Package
from packaging.version import Version

from freezer.lock.declared import pylock
from freezer.lock.declared.handover import Handover
from freezer.lock.declared.pyproject import has_dynamic
from freezer.lock.lockfile import LockedPackage
from freezer.lock.requirements import Need, relative_path
from freezer.lock.solving.choice import Candidate, File
from freezer.lock.sources import Sources, redact
from freezer.lock.tags import newer_glibc, uv_platform
from freezer.lock.uv import Uv, scratch_folder
from freezer.target import LINUX_X86_64, Platform

Pins = dict[str, Candidate]

_LACKS_EXTRA = re.compile(r"The package `([\w.-]+)\W.* does not have an extra named")


@dataclass(frozen=True)
class Resolver:
    uv: Uv
    python: str  # the full version that markers see
    folder: Path  # the recipe's
    sources: Sources
    needs: Sequence[Need]
    constraints: Sequence[Need] = ()
    preferred: Sequence[LockedPackage] = ()  # kept where they still fit; the first of a name wins
    project: Handover | None = None
    tied: Collection[str] = ()  # the packages that the project takes from one named index
    from_conda: Mapping[Platform, Sequence[Need]] = field(default_factory=dict)  # each with its exact version
    copies: Mapping[Path, Path] = field(default_factory=dict)  # of the source trees that uv has to build
    platform: Platform = LINUX_X86_64
    host: Platform = LINUX_X86_64
    glibc: str = ""  # empty for the default
    subject: str = "the requirements"  # for errors

    @property
    def python_version(self) -> str:
        return self.python.rpartition(".")[0]

    @property
    def all_needs(self) -> list[Need]:
        return [*self.needs, *self.constraints, *(self.project.declared if self.project else ())]

    def constrained(self, name: str, specifier: str) -> "Resolver":
        return replace(self, constraints=(*self.constraints, Need(name, specifier=specifier)))

    def only(self, needs: Sequence[Need]) -> "Resolver":
        """For other requirements, with the same sources and settings."""
        sources = replace(self.sources, constraint_files=(), remote_files=())
        settings = self.project and Handover(self.project.folder)
        return replace(
            self, needs=needs, sources=sources, constraints=(), preferred=(), project=settings, from_conda={}
        )

    def resolve(self, *arguments: str) -> Pins:
        """What conda supplies must fit the requirements, but neither its wheel nor what that needs is taken."""
        if not (self.needs or (self.project and self.project.arguments) or self.sources.remote_files):
            return {}
        supplied = {need.name: need for need in self.from_conda.get(self.platform, ())}
        located = {need.name for need in self.all_needs if need.url or need.path}
        stand_ins = supplied.keys() - {*located, *self.tied}
        fresh = self._kept_by_uv(self._all_preferred)
        while True:
            refreshing = [f"--refresh-package={name}" for name in sorted(fresh)]
            pins, output = self._compile(supplied.values(), stand_ins, [*refreshing, *arguments])
            doubtful = self._kept_by_uv(pins.values()) - fresh
            with_extras = stand_ins.intersection(_LACKS_EXTRA.findall(output))
            if not (with_extras or doubtful):
                return {name: pin for name, pin in pins.items() if name not in stand_ins}
            stand_ins -= with_extras  # only the real wheel says what an extra takes
            fresh |= doubtful

    @property
    def _all_preferred(self) -> list[LockedPackage]:
        return [*(self.project.preferred if self.project else ()), *self.preferred]

    def _kept_by_uv(self, pins: Iterable[LockedPackage]) -> set[str]:
        """uv keeps a folder's metadata until its pyproject.toml or setup.py changes, whatever those read."""
        paths = {pin.name: (self.folder / pin.source.path).resolve() for pin in pins if pin.source and pin.source.path}
        in_place = (name for name, path in paths.items() if path.is_dir() and path not in self.copies)
        keys = ("version", "dependencies", "optional-dependencies")
        return set() if self.uv.offline else {name for name in in_place if has_dynamic(paths[name], keys)}

    def _compile(
        self, supplied: Iterable[Need], stand_ins: Collection[str], arguments: Sequence[str]
    ) -> tuple[Pins, str]:
        with scratch_folder() as scratch:
            needs, constraints, output = (scratch / name for name in ("needs.in", "constraints.in", "pylock.toml"))
            agreed = [_stand_in(need, scratch) if need.name in stand_ins else need for need in supplied]
            _write(needs, [*self.sources.as_lines(), *self.sources.remote_files, *self._lines(self.needs)])
            _write(constraints, self._lines([*self.constraints, *agreed]))
            output.write_text(pylock.as_preferences(self._all_preferred), encoding="utf-8")
            command = ["pip", "compile", str(needs), *(self.project.arguments if self.project else ())]
            command += [f"--constraints={name}" for name in (constraints.as_uri(), *self.sources.constraint_files)]
            command += [f"--output-file={output}", f"--index-strategy={self.sources.strategy}", *self.sources.flags]
            command += [f"--python={sys.executable}", f"--python-version={self.python}"]
            command.append(f"--python-platform={uv_platform(self.platform, self.glibc)}")
            # Not --quiet, which drops the hints from errors; but a success prints the whole result, so no log.
            warnings: list[str] = []
            unlogged = replace(self.uv, log=lambda line: warnings.append(line) if "warning" in line else None)
            folder = self.project.folder if self.project else scratch
            unlogged.run([*command, *arguments], self.sources, folder, f"Resolving {self.subject}")
            pins = {str(package.name): self._candidate(package, scratch) for package in pylock.packages_in(output)}
            return pins, "\n".join(warnings)

    def _lines(self, needs: Iterable[Need]) -> list[str]:
        copied = (replace(need, path=need.path and self.copies.get(need.path, need.path)) for need in needs)
        return [need.line(need.location) for need in copied]

    def _candidate(self, package: Package, scratch: Path) -> Candidate:
        source = pylock.source_of(package, scratch)
        if source and source.path:
            path = Path(source.path)
            for tree, copy in self.copies.items():
                path = tree / path.relative_to(copy) if path.is_relative_to(copy) else path
            source = replace(source, path=relative_path(path, self.folder))
        elif source:
            source = replace(source, git=redact(source.git, self.uv.secrets), url=redact(source.url, self.uv.secrets))
        files = tuple(File(pylock.name_of(file), pylock.hashes_of(file)) for file in pylock.files_of(package))
        wheels = [file.name for file in files if file.is_wheel]
        version = str(package.version or "")
        return Candidate(
            package.name, version, source=source, glibc=newer_glibc(wheels), build=not wheels, offered=files
        )


def _stand_in(need: Need, folder: Path) -> Need:
    """An empty wheel of that name and version."""
    version = str(Version(need.specifier.removeprefix("==")))
    stem = f"{need.name.replace('-', '_')}-{version}"
    path = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{stem}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {need.name}\nVersion: {version}\n")
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
    return Need(need.name, path=path)


def _write(path: Path, lines: Iterable[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
