"""Reads the bytecode archives.

A pack is the length of its index (4 bytes), the marshalled index, and one zlib stream for each module. The
index maps a folder of the bundle to its modules: {"torch/nn": {"__init__.py": (offset, size)}}. A module name in
place of the pair stands for code in PyInstaller's own archive.
"""

import _imp
import marshal
import os
import sys

from .layout import Bundle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType


class Packs:
    def __init__(self, bundle: Bundle) -> None:
        self._folders: dict[str, list[tuple[str, int, dict[str, tuple[int, int] | str]]]] = {}
        self._without_source: set[str] = set()
        self._embedded = getattr(sys.modules.get("pyimod02_importers"), "pyz_archive", None)
        for relative, has_source in bundle.settings["packs"]:
            pack = bundle.path(relative)
            with open(pack, "rb") as file:
                length = int.from_bytes(file.read(4), "little")
                index = marshal.loads(file.read(length))
            for folder, modules in index.items():
                folder = os.path.normcase(f"{bundle.root}/{folder}" if folder else bundle.root)
                self._folders.setdefault(folder, []).append((pack, 4 + length, modules))
                if not has_source:
                    self._without_source.update((folder, os.path.dirname(folder)))  # a package is found from above

    def lacks_source(self, folder: str) -> bool:
        """Whether the folder has modules that are no files."""
        return _key(folder) in self._without_source

    def names_in(self, folder: str) -> list[str]:
        return [name for _, _, modules in self._folders.get(_key(folder), ()) for name in modules]

    def holds(self, path: str) -> bool:
        folder, name = os.path.split(path)
        return any(name in modules for _, _, modules in self._folders.get(_key(folder), ()))

    def code(self, path: str) -> "CodeType | None":
        import zlib

        folder, name = os.path.split(path)
        for pack, start, modules in self._folders.get(_key(folder), ()):
            entry = modules.get(name)
            if entry is None:
                continue
            if isinstance(entry, str):
                assert self._embedded is not None
                code: CodeType = self._embedded.extract(entry)
            else:
                # Opened anew each time: an app may close every descriptor, and a fork would share the position.
                with open(pack, "rb", buffering=0) as file:
                    file.seek(start + entry[0])
                    code = marshal.loads(zlib.decompress(file.read(entry[1])))
            _imp._fix_co_filename(code, path)  # type: ignore[attr-defined]
            return code
        return None


def _key(folder: str) -> str:
    return os.path.normcase(os.path.abspath(folder))
