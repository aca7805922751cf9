"""Reads the archives of bytecode and of sources.

A pack is the length of its index (4 bytes), the marshalled index, and one zlib stream for each module. The
index maps a folder of the bundle to its modules: {"torch/nn": {"__init__.py": (offset, size)}}. A module name in
place of the pair stands for code in PyInstaller's own archive.
"""

import _frozen_importlib_external as external
import _imp
import marshal
import os
import sys

from .layout import Bundle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType


class _Index:
    def __init__(self, bundle: Bundle) -> None:
        self.folders: dict[str, list[tuple[str, int, dict[str, tuple[int, int] | str]]]] = {}
        self._bundle = bundle

    def add(self, place: str) -> "list[str]":
        """Read a pack's index, and return its folders."""
        pack, root_of = self._bundle.path(place), self._bundle.root_of
        with open(pack, "rb") as file:
            length = int.from_bytes(file.read(4), "little")
            index = marshal.loads(file.read(length))
        folders = [os.path.normcase(f"{root_of(folder)}/{folder}" if folder else root_of("")) for folder in index]
        for folder, modules in zip(folders, index.values(), strict=True):
            self.folders.setdefault(folder, []).append((pack, 4 + length, modules))
        return folders

    def names_in(self, folder: str) -> "list[str]":
        return [name for _, _, modules in self._packs_of(folder) for name in modules]

    def _packs_of(self, folder: str) -> "list[tuple[str, int, dict[str, tuple[int, int] | str]]]":
        return self.folders.get(folder) or self.folders.get(_key(folder), [])

    def holds(self, path: str) -> bool:
        folder, name = os.path.split(path)
        return any(name in modules for _, _, modules in self._packs_of(folder))

    def read(self, path: str) -> "bytes | str | None":
        import zlib

        folder, name = os.path.split(path)
        for pack, start, modules in self._packs_of(folder):
            entry = modules.get(name)
            if isinstance(entry, str):
                return entry
            if entry:
                # Opened anew each time: an app may close every descriptor, and a fork would share the position.
                with open(pack, "rb", buffering=0) as file:
                    file.seek(start + entry[0])
                    return zlib.decompress(file.read(entry[1]))
        return None


class Packs:
    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self._code = _Index(bundle)
        self._sources: _Index | None = None
        self._without_files: set[str] = set()
        self._embedded = getattr(sys.modules.get("pyimod02_importers"), "pyz_archive", None)
        self.holds, self.names_in = self._code.holds, self._code.names_in
        for place, has_files in bundle.settings["packs"]:
            folders = self._code.add(place)
            if not has_files:
                self._without_files.update(folders, map(os.path.dirname, folders))  # a package is found from above

    def lacks_source(self, folder: str) -> bool:
        """Whether the folder has modules that are no files."""
        return _key(folder) in self._without_files

    def code(self, path: str) -> "CodeType | None":
        content = self._code.read(path)
        if content is None:
            return None
        code: CodeType = self._embedded.extract(content) if isinstance(content, str) else marshal.loads(content)  # type: ignore[union-attr]
        _imp._fix_co_filename(code, path)  # type: ignore[attr-defined]
        return code

    def source(self, path: str) -> "str | None":
        if self._sources is None:
            sources = _Index(self._bundle)
            for place in self._bundle.settings["source_packs"]:
                sources.add(place)
            self._sources = sources
        content = self._sources.read(path)
        return external.decode_source(content) if isinstance(content, bytes) else None


def _key(folder: str) -> str:
    return os.path.normcase(os.path.abspath(folder))
