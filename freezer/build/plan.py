"""Every file that a bundle will have, and where its bytes come from."""

import hashlib
import os
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from freezer.build.imports import Imports
from freezer.cache.layer import Layer
from freezer.cache.stamps import UNKNOWN, lasting_stamp
from freezer.target.binary import Binary
from freezer.target.system import System


class Planned(NamedTuple):
    source: str | bytes  # a path, or the contents
    size: int
    sha256: str | None  # None for one of the user's files, which is hashed as it is copied
    executable: bool
    layer: str
    owner: str
    cache_entry: Path | None = None
    stamp: int = UNKNOWN  # of one of the user's files


@dataclass
class Part:
    """What one step adds to a bundle."""

    files: dict[str, Planned] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)
    links: dict[str, Path] = field(default_factory=dict)
    binaries: dict[str, tuple[str, Binary]] = field(default_factory=dict)
    imports: Imports = field(default_factory=Imports)

    def add_layer(self, made: Layer[object], layer: str, owner: str, paths: Iterable[str] | None = None) -> None:
        files, source_of, entry = made.files, made.source_of, made.folder
        chosen = files if paths is None else paths
        added = {path: Planned(source_of(path), *files[path], layer, owner, entry) for path in chosen}
        self.files |= added
        self.binaries |= {path: (owner, binary) for path, binary in made.binaries.items() if path in added}

    def add_from(self, made: Layer[object], inside: str, bundle_path: str, layer: str, owner: str) -> None:
        self.files[bundle_path] = Planned(made.source_of(inside), *made.files[inside], layer, owner, made.folder)
        if inside in made.binaries:
            self.binaries[bundle_path] = (owner, made.binaries[inside])

    def add_bytes(self, bundle_path: str, content: bytes, layer: str, owner: str) -> None:
        self.files[bundle_path] = Planned(
            content, len(content), hashlib.sha256(content).hexdigest(), False, layer, owner
        )

    def add_users_file(self, bundle_path: str, source: str | Path, layer: str, owner: str) -> None:
        status = os.stat(source)
        executable = bool(status.st_mode & 0o100)  # until `Plan.with_modes`
        stamp = lasting_stamp(status, max(status.st_mtime_ns, status.st_ctime_ns))
        self.files[bundle_path] = Planned(str(source), status.st_size, None, executable, layer, owner, None, stamp)


@dataclass(frozen=True)
class Plan:
    """A whole bundle. Steps only read it; one that changes it returns another."""

    files: Mapping[str, Planned] = field(default_factory=dict)
    folders: Set[str] = frozenset()
    links: Mapping[str, Path] = field(default_factory=dict)
    binaries: Mapping[str, tuple[str, Binary]] = field(default_factory=dict)
    imports: Imports = field(default_factory=Imports)

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files.values())

    def plus(self, *parts: Part) -> "Plan":
        """Of two that have one path, the later wins."""
        files, folders, links, binaries = dict(self.files), set(self.folders), dict(self.links), dict(self.binaries)
        imports = self.imports
        for part in parts:
            imports |= part.imports
            files |= part.files
            folders |= part.folders
            links |= part.links
            binaries |= part.binaries
        return Plan(files, folders, links, binaries, imports)

    def without(self, paths: Set[str]) -> "Plan":
        files = {path: file for path, file in self.files.items() if path not in paths}
        binaries = {path: binary for path, binary in self.binaries.items() if path not in paths}
        return replace(self, files=files, binaries=binaries)

    def with_modes(self, system: System) -> "Plan":
        """Which of the user's files are executable depends on the system that the bundle is for."""
        files = {
            path: file._replace(executable=system.is_program(path, str(file.source)))
            for path, file in self.files.items()
            if file.sha256 is None and (file.executable or not system.has_modes)
        }
        return self.plus(Part(files))
