"""The few tables of a 64-bit little-endian ELF file that a stack trace needs.

They are read straight from a memory map: pyelftools takes minutes over libtorch's symbols and unwind tables.
"""

import mmap
import struct
from pathlib import Path
from typing import NamedTuple

SYMTAB = 2
DYNSYM = 11
_LOAD = 1
_EH_FRAME_HEADER = 0x6474E550


class Segment(NamedTuple):
    kind: int
    offset: int
    address: int
    size: int


class Elf:
    def __init__(self, data: bytes | mmap.mmap) -> None:
        """Raises ValueError or struct.error when the data is not such a file."""
        if data[:6] != b"\x7fELF\x02\x01":
            raise ValueError("not a 64-bit little-endian ELF file")
        self.data = data
        first, self._sections_at, size, count, self._section_size, self._section_count = struct.unpack_from(
            "<QQ6xHHHH", data, 32
        )
        self._segments = [Segment(*struct.unpack_from("<I4xQQ8xQ", data, first + n * size)) for n in range(count)]

    def address_of(self, offset: int) -> int | None:
        """The link-time address of a position in the file."""
        for segment in self._segments:
            if segment.kind == _LOAD and 0 <= offset - segment.offset < segment.size:
                return offset - segment.offset + segment.address
        return None

    def offset_of(self, address: int) -> int | None:
        for segment in self._segments:
            if segment.kind == _LOAD and 0 <= address - segment.address < segment.size:
                return address - segment.address + segment.offset
        return None

    def unwind_index(self) -> int | None:
        """The address of .eh_frame_hdr."""
        return next((segment.address for segment in self._segments if segment.kind == _EH_FRAME_HEADER), None)

    def symbol_table(self, kind: int) -> tuple[memoryview, memoryview] | None:
        """The raw entries of .symtab or .dynsym, and the strings that they refer to."""
        try:
            for index in range(self._section_count):
                found, entries, link = self._section(index)
                if found == kind:
                    return entries, self._section(link)[1]
        except struct.error:
            pass  # the loader needs no section headers, so a working library may have broken ones
        return None

    def _section(self, index: int) -> tuple[int, memoryview, int]:
        at = self._sections_at + index * self._section_size
        kind, offset, size, link = struct.unpack_from("<4xI16xQQI", self.data, at)
        return kind, memoryview(self.data)[offset : offset + size], link


def map_file(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def open_elf(path: Path) -> Elf | None:
    try:
        return Elf(map_file(path)) if path.is_file() else None
    except (OSError, ValueError, struct.error):
        return None
