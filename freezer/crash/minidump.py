"""Reads the exception, the modules and the faulting stack of a Windows minidump, on any system.

Only those parts are read, since a dump of a whole process has gigabytes.
"""

import os
import struct
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

from freezer.crash.windows.exceptions import RECORD, Record

MAGIC = b"MDMP\x93\xa7"
_THREADS, _MODULES, _EXCEPTION, _SYSTEM, _WHOLE_MEMORY = 3, 4, 6, 7, 9
_X86, _X86_64 = 0, 9
_RSP_IN_CONTEXT = 0x98
_SCANNED_BYTES = 1 << 14
_MOST_ENTRIES = 1 << 20
_LONGEST_PATH = 1 << 16


class Damaged(Exception):
    """Its text says how, as the end of a sentence."""


class Module(NamedTuple):
    path: str
    base: int
    size: int


@dataclass(frozen=True)
class Minidump:
    modules: tuple[Module, ...]  # the executable first
    record: Record | None  # None for a dump of a running process
    stack: tuple[int, ...]  # the innermost words of the faulting thread's stack, some of which are return addresses

    def module_at(self, address: int) -> Module | None:
        return next((module for module in self.modules if 0 <= address - module.base < module.size), None)


def read_minidump(file: IO[bytes]) -> Minidump:
    """Raises Damaged."""
    reader = _Reader(file)
    if reader.unpack("<6s", 0, "header") != (MAGIC,):
        raise Damaged("it does not start as one does")
    count, start = reader.unpack("<II", 8, "header")
    streams = {kind: at for kind, _, at in reader.table("<III", start, count, "directory")}
    if _MODULES not in streams:
        raise Damaged("it has no list of modules")
    (machine,) = reader.unpack("<H", streams[_SYSTEM], "system description") if _SYSTEM in streams else (_X86_64,)
    mask = (1 << (32 if machine == _X86 else 64)) - 1  # 32-bit addresses are stored with their sign extended
    modules = tuple(
        Module(reader.text(name_at), base & mask, size)
        for base, size, name_at in reader.counted("<QI8xI84x", streams[_MODULES], "list of modules")
    )
    if _EXCEPTION not in streams:
        return Minidump(modules, None, ())
    tid, data, context_at = reader.unpack(f"<I4x{RECORD.size}s4xI", streams[_EXCEPTION], "exception")
    code, pc, parameters = Record.parse(data)
    try:
        stack = _stack(reader, streams, tid, context_at) if machine == _X86_64 else ()
    except Damaged:
        stack = ()  # memory comes last, so a dump that was cut short still says the rest
    return Minidump(modules, Record(code, pc & mask, tuple(each & mask for each in parameters)), stack)


def _stack(reader: "_Reader", streams: dict[int, int], tid: int, context_at: int) -> tuple[int, ...]:
    (sp,) = reader.unpack("<Q", context_at + _RSP_IN_CONTEXT, "context")
    threads = reader.counted("<I20xQII8x", streams[_THREADS], "list of threads") if _THREADS in streams else []
    ranges = [(start, size, at) for thread, start, size, at in threads if thread == tid and at]
    if _WHOLE_MEMORY in streams:
        count, at = reader.unpack("<QQ", streams[_WHOLE_MEMORY], "memory")
        for start, size in reader.table("<QQ", streams[_WHOLE_MEMORY] + 16, count, "memory"):
            ranges.append((start, size, at))
            at += size
    for start, size, at in ranges:
        if start <= sp < start + size:
            return reader.unpack(f"<{min(start + size - sp, _SCANNED_BYTES) // 8}Q", at + sp - start, "stack")
    return ()


class _Reader:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._size = file.seek(0, os.SEEK_END)

    def _read(self, at: int, size: int, part: str) -> bytes:
        if at + size > self._size:
            raise Damaged(f"it ends before its {part} does")
        self._file.seek(at)
        return self._file.read(size)

    def unpack(self, layout: str, at: int, part: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self._read(at, struct.calcsize(layout), part))

    def table(self, layout: str, at: int, count: int, part: str) -> list[tuple[Any, ...]]:
        if count > _MOST_ENTRIES:
            raise Damaged(f"its {part} claims {count:,} entries")
        return list(struct.iter_unpack(layout, self._read(at, count * struct.calcsize(layout), part)))

    def counted(self, layout: str, at: int, part: str) -> list[tuple[Any, ...]]:
        return self.table(layout, at + 4, self.unpack("<I", at, part)[0], part)

    def text(self, at: int) -> str:
        (size,) = self.unpack("<I", at, "list of names")
        return self._read(at + 4, min(size, _LONGEST_PATH), "list of names").decode("utf-16-le", "replace")
