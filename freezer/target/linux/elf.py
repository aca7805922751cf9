"""Reads the few tables of an ELF file that a build needs.

pyelftools would do, but it takes 30 ms for each file, which was a quarter of a cold build.
"""

import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from freezer.target.binary import Binary as Binary

_MAGIC = b"\x7fELF\x02\x01"  # 64 bits and little-endian, as on every target
_HEADER = struct.Struct("<16xH14xQQ8xHxxHH")
_SEGMENT, _SECTION, _TAG = struct.Struct("<IIQQ8xQQ8x"), struct.Struct("<II16xQQ24x"), struct.Struct("<qQ")
_LIBRARY_VERSIONS, _VERSION = struct.Struct("<2xH4xII"), struct.Struct("<8xII")
_ET_EXEC, _ET_DYN = 2, 3
PT_LOAD, _PT_DYNAMIC, _PT_INTERP = 1, 2, 3
SHT_NOBITS = 8
_DT_NEEDED, _DT_STRTAB, _DT_SONAME, DT_RPATH, DT_RUNPATH, _DT_VERNEED = 1, 5, 14, 15, 29, 0x6FFFFFFE

DAMAGED = (struct.error, ValueError, LookupError, OverflowError)  # what reading a fragment or a fixture raises


class Segment(NamedTuple):
    kind: int
    flags: int
    offset: int
    address: int
    file_size: int
    memory_size: int


class Section(NamedTuple):
    name: str
    kind: int
    offset: int
    size: int


class Tag(NamedTuple):
    kind: int
    value: int
    offset: int  # of this entry in the file


class Elf:
    def __init__(self, content: mmap.mmap) -> None:
        self.content = content
        self.kind, first, self._first_section, count, self._section_count, self._names = _HEADER.unpack_from(content)
        self.segments = [Segment(*_SEGMENT.unpack_from(content, first + _SEGMENT.size * n)) for n in range(count)]
        self.end_of_tables = self._first_section + _SECTION.size * self._section_count

    def sections(self) -> list[Section]:
        starts = range(self._first_section, self.end_of_tables, _SECTION.size)
        rows = [_SECTION.unpack_from(self.content, start) for start in starts]
        return [Section(self.text(rows[self._names][2] + name), *rest) for name, *rest in rows]

    def tags(self) -> Iterator[Tag]:
        for segment in self.segments:
            if segment.kind == _PT_DYNAMIC:
                for offset in range(segment.offset, segment.offset + segment.file_size, _TAG.size):
                    kind, value = _TAG.unpack_from(self.content, offset)
                    if not kind:
                        return
                    yield Tag(kind, value, offset)

    def version_names(self, table: int) -> Iterator[int]:
        """Where in the string table the versions are that the file asks of its libraries."""
        while True:
            count, first, following = _LIBRARY_VERSIONS.unpack_from(self.content, table)
            entry = table + first
            for _ in range(count):
                name, step = _VERSION.unpack_from(self.content, entry)
                yield name
                entry += step
            if not following:
                return
            table += following

    def offset_of(self, address: int) -> int:
        for segment in self.segments:
            if segment.kind == PT_LOAD and 0 <= address - segment.address < segment.file_size:
                return address - segment.address + segment.offset
        raise ValueError("no segment holds this address")

    def text(self, offset: int) -> str:
        return self.content[offset : self.content.find(b"\0", offset)].decode(errors="replace")


@contextmanager
def opened(path: Path) -> Iterator[Elf]:
    with path.open("rb") as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            raise ValueError("not an ELF file that a target can load")
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            yield Elf(content)


def describe(path: Path) -> Binary | None:
    """None for anything but an ELF program or shared library. That ships as plain data."""
    try:
        with opened(path) as elf:
            return _describe(elf) if elf.kind in (_ET_DYN, _ET_EXEC) else None
    except DAMAGED:
        return None


def _describe(elf: Elf) -> Binary:
    tags = list(elf.tags())
    tables = {tag.kind: elf.offset_of(tag.value) for tag in tags if tag.kind in (_DT_STRTAB, _DT_VERNEED)}

    def texts(*kinds: int) -> list[str]:
        return [elf.text(tables[_DT_STRTAB] + tag.value) for tag in tags if tag.kind in kinds]

    versions = elf.version_names(tables[_DT_VERNEED]) if _DT_VERNEED in tables else ()
    return Binary(
        soname=next(iter(texts(_DT_SONAME)), None),
        needed=texts(_DT_NEEDED),
        search_path=[entry for joined in texts(DT_RPATH, DT_RUNPATH) for entry in joined.split(":") if entry],
        glibc=max((_glibc_of(elf.text(tables[_DT_STRTAB] + name)) for name in versions), default=[]),
        is_program=elf.kind == _ET_EXEC or any(segment.kind == _PT_INTERP for segment in elf.segments),
    )


def _glibc_of(version: str) -> list[int]:
    if version == "GLIBC_ABI_DT_RELR":
        return [2, 36]
    numbers = version.removeprefix("GLIBC_").split(".")
    return [int(number) for number in numbers[:2]] if all(number.isdigit() for number in numbers) else []
