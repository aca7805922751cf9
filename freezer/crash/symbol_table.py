"""Function names for addresses, and the .sym files that keep them when a library is stripped.

A .sym file is a header, then the library's .symtab and .strtab unchanged.
"""

import hashlib
import os
import struct
from collections.abc import Collection
from pathlib import Path

from freezer.crash.elf import DYNSYM, SYMTAB, Elf, map_file, open_elf

_HEADER = struct.Struct("<8sQ")
_MAGIC = b"FRZSYM1\n"
_ENTRY = struct.Struct("<IB3xQQ")
_FUNCTION = 2
_LONGEST_NAME = 4096


def write_symbols(unstripped: Path, destination: Path) -> None:
    """Keep the symbols that stripping would remove. Writes nothing when there are none."""
    elf = open_elf(unstripped)
    table = elf.symbol_table(SYMTAB) if elf else None
    if table is None:
        return
    destination.parent.mkdir(parents=True, exist_ok=True)
    partial = destination.with_name(f"{destination.name}.{os.urandom(4).hex()}")
    try:
        with partial.open("wb") as file:
            file.writelines([_HEADER.pack(_MAGIC, len(table[0])), *table])
        partial.replace(destination)
    finally:
        partial.unlink(missing_ok=True)


def function_names(elf: Elf, addresses: Collection[int], kept: Path | None) -> dict[int, str]:
    """The mangled name of the function around each link-time address that has one."""
    table = elf.symbol_table(SYMTAB) or _kept_table(elf, kept) or elf.symbol_table(DYNSYM)
    if table is None or not addresses:
        return {}
    entries, strings = table
    lowest, highest = min(addresses), max(addresses)
    names: dict[int, str] = {}
    for name_at, kind, start, size in _ENTRY.iter_unpack(entries[: len(entries) - len(entries) % _ENTRY.size]):
        if kind & 0xF == _FUNCTION and start <= highest and (end := start + size) > lowest:
            for address in addresses:
                if start <= address < end:
                    name = bytes(strings[name_at : name_at + _LONGEST_NAME]).partition(b"\0")[0]
                    names[address] = name.decode(errors="replace")
    return names


def _kept_table(elf: Elf, folder: Path | None) -> tuple[memoryview, memoryview] | None:
    if folder is None or not folder.is_dir():
        return None
    try:
        data = memoryview(map_file(folder / f"{hashlib.sha256(elf.data).hexdigest()}.sym"))
        magic, size = _HEADER.unpack_from(data)
    except (OSError, ValueError, struct.error):
        return None
    return (data[_HEADER.size :][:size], data[_HEADER.size + size :]) if magic == _MAGIC else None
