"""The DLLs and the executable of a process, read from its memory: where functions are, and what they are called."""

import struct
from bisect import bisect_left
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

Read = Callable[[int, int], bytes]  # (address, size); gives nothing where there is no memory

_PE32_PLUS = 0x20B
_EXPORTS, _FUNCTIONS = 0, 3
_LARGEST_EXPORTS = 64 << 20
FUNCTION = struct.Struct("<III")


class Function(NamedTuple):
    """A RUNTIME_FUNCTION. All three are offsets into the image."""

    start: int
    end: int
    unwind: int


class Image:
    def __init__(self, path: str, base: int, read: Read) -> None:
        self.path, self.base, self._read = path, base, read
        self._found: dict[int, Function | None] = {}

    def read(self, offset: int, size: int) -> bytes:
        return self._read(self.base + offset, size)

    @cached_property
    def _header(self) -> bytes:
        """The optional header; zeros when it cannot be read."""
        start = int.from_bytes(self.read(0x3C, 4), "little")
        return self.read(start + 24, 240).ljust(240, b"\0")

    @property
    def size(self) -> int:
        return int.from_bytes(self._header[56:60], "little")

    def _directory(self, index: int) -> tuple[int, int]:
        if int.from_bytes(self._header[:2], "little") != _PE32_PLUS:
            return 0, 0
        offset, size = struct.unpack_from("<II", self._header, 112 + 8 * index)
        return offset, size

    def function_at(self, offset: int) -> Function | None:
        """None for a leaf function, which leaves the stack alone and so needs no entry."""
        if offset not in self._found:
            table, size = self._directory(_FUNCTIONS)

            def entry(index: int) -> Function:
                data = self.read(table + index * FUNCTION.size, FUNCTION.size)
                return Function(*FUNCTION.unpack(data.ljust(FUNCTION.size, b"\0")))

            after = bisect_left(range(size // FUNCTION.size), offset + 1, key=lambda index: entry(index).start)
            found = entry(after - 1) if after else None
            self._found[offset] = found if found and offset < found.end else None
        return self._found[offset]

    @cached_property
    def exports(self) -> dict[str, int]:
        """The offset of each exported name."""
        start, size = self._directory(_EXPORTS)
        data = self.read(start, min(size, _LARGEST_EXPORTS))
        try:
            total, named, *tables = struct.unpack_from("<5I", data, 20)
            offsets, names, ordinals = (
                struct.unpack_from(layout, data, table - start)
                for layout, table in zip((f"<{total}I", f"<{named}I", f"<{named}H"), tables, strict=True)
            )
            return {
                data[name - start : data.index(0, name - start)].decode(errors="replace"): offsets[ordinal]
                for name, ordinal in zip(names, ordinals, strict=True)
            }
        except (struct.error, ValueError, IndexError):
            return {}

    @cached_property
    def names(self) -> dict[int, str]:
        """By offset. Of a function's several names, the shortest: abort, not _o_abort."""
        return {self.exports[name]: name for name in sorted(self.exports, key=lambda name: (len(name), name))[::-1]}
