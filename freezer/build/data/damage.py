"""Finds damaged data by its headers and sizes. Nothing is ever unpickled."""

import ast
import json
import math
import os
import posixpath
import re
import zipfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from freezer.base.errors import UsageError
from freezer.build.data.tracked import DATABASES
from freezer.build.plan import Planned

_LFS_POINTER = re.compile(rb"(?:\xef\xbb\xbf)?version https://(?:git-lfs|hawser)\.github\.com/spec/v1\r?\n")
_LFS_SIZES = range(100, 1024)
_ZIP_SUFFIXES = (".pt", ".pth", ".bin", ".ckpt", ".npz", ".pt2", ".keras")
_LARGEST_HEADER = 100_000_000  # safetensors' own limit
_LISTED = 20
_GET_AGAIN = "Copy or download each damaged or absent file again."
_IS_POINTER = "is a Git LFS pointer, not the file itself"
_PULL = "Run `git lfs pull` to replace each pointer with its file."


class Problem(NamedTuple):
    cause: str
    fix: str = _GET_AGAIN


def refuse(problems: Sequence[Problem]) -> None:
    """All damaged files at once."""
    if problems:
        causes = [f"The data file {problem.cause}." for problem in sorted(problems)]
        shown = causes[:_LISTED] + [f"There are {len(causes) - _LISTED:,} more such files."] * (len(causes) > _LISTED)
        fixes = dict.fromkeys(problem.fix for problem in problems)
        raise UsageError("\n".join(shown), "\n".join(fixes), details="\n".join(causes[_LISTED:]))


def refuse_open_databases(files: Mapping[str, Planned]) -> None:
    """SQLite's latest rows lie in a second file, until the last program closes the database."""
    own = {path: file.source for path, file in files.items() if file.sha256 is None and path.endswith(DATABASES)}
    journals = {path: f"{source!s}-wal" for path, source in own.items() if f"{path}-wal" not in files}
    fix = "Close each program that uses it. If that file stays, open and close the database once, as with sqlite3."
    waiting = {file for file in journals.values() if os.path.isfile(file) and os.path.getsize(file)}
    refuse(
        [Problem(f"{file[:-4]} lacks what was last saved, which is still in its -wal file", fix) for file in waiting]
    )


def refuse_pointers(files: Mapping[str, Path]) -> None:
    """Among the app's own files. The pointer to a heavy one is small, so that is where it ends up."""
    small = {path: file for path, file in files.items() if file.stat().st_size in _LFS_SIZES}
    pointers = (path for path, file in small.items() if _LFS_POINTER.match(file.read_bytes()))
    refuse([Problem(f"{path} {_IS_POINTER}", f"{_PULL} Or name it in [app] exclude.") for path in pointers])


def problems_of(path: str, source: str, size: int, paths: Collection[str]) -> Iterator[Problem]:
    name = path.lower()
    if size not in _LFS_SIZES and not name.endswith((*_ZIP_SUFFIXES, ".safetensors", ".npy", ".index.json")):
        return
    with open(source, "rb", buffering=0) as file:
        start = file.read(64)
        damage = None
        if _LFS_POINTER.match(start):
            yield Problem(f"{path} {_IS_POINTER}", _PULL)
        elif name.endswith(".safetensors"):
            damage = _safetensors_damage(file, start, size)
        elif name.endswith(".npy"):
            damage = _npy_damage(file, start, size)
        elif name.endswith(_ZIP_SUFFIXES) and start.startswith(b"PK\x03\x04"):
            damage = None if zipfile.is_zipfile(file) else "is cut off: its zip archive has no end"
        elif name.endswith(".index.json"):
            yield from _index_problems(path, start + file.read(_LARGEST_HEADER), paths)
        if damage:
            yield Problem(f"{path} {damage}")


def _cut_off(size: int, needed: int) -> str | None:
    return f"is cut off: it has {size:,} bytes, and its header needs {needed:,}" if size < needed else None


def _safetensors_damage(file: IO[bytes], start: bytes, size: int) -> str | None:
    length = int.from_bytes(start[:8], "little")
    if length > _LARGEST_HEADER:
        return "has no safetensors header"
    if size < 8 + length:
        return _cut_off(size, 8 + length)
    file.seek(8)
    try:
        tensors = json.loads(file.read(length))
        ends = [int(tensor["data_offsets"][1]) for name, tensor in tensors.items() if name != "__metadata__"]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError):
        return "has a damaged safetensors header"
    return _cut_off(size, 8 + length + max(ends, default=0))


def _npy_damage(file: IO[bytes], start: bytes, size: int) -> str | None:
    if not b"\x93NUMPY".startswith(start[:6]):
        return None  # numpy.memmap writes bare arrays, and people call those .npy too
    offset = 10 if start[6:7] == b"\x01" else 12
    length = int.from_bytes(start[8:offset], "little")
    if size < offset + length:
        return _cut_off(size, offset + length)
    file.seek(offset)
    try:
        header = ast.literal_eval(re.sub(r"(?<=\d)L\b", "", file.read(min(length, 1 << 20)).decode("latin-1")))
        return _cut_off(size, offset + length + _count(header["shape"]) * _item_size(header["descr"]))
    except (ValueError, SyntaxError, LookupError, TypeError, RecursionError, MemoryError, OverflowError):
        return "has a damaged npy header"


def _count(shape: Collection[int]) -> int:
    return math.prod(map(int, shape))


def _item_size(description: object) -> int:
    """Of Python objects it is unknown, and counts as nothing."""
    if isinstance(description, list):
        return sum(_item_size(field[1]) * _count(field[2] if field[2:] else ()) for field in description)
    found = re.match(r"[<>|=]?([A-NP-Za-z])(\d+)", str(description))
    return int(found[2]) * (4 if found[1] == "U" else 1) if found else 0


def _index_problems(path: str, content: bytes, paths: Collection[str]) -> Iterator[Problem]:
    try:
        index = json.loads(content)
    except (ValueError, RecursionError):
        if b'"weight_map"' in content:
            yield Problem(f"{path} is cut off or damaged: it is not JSON")
        return
    shards = index.get("weight_map") if isinstance(index, dict) else None
    for shard in sorted(set(map(str, shards.values()))) if isinstance(shards, dict) else ():
        expected = posixpath.normpath(posixpath.join(posixpath.dirname(path), shard))
        if expected not in paths:
            yield Problem(f"{expected} is absent, though {posixpath.basename(path)} lists it as a shard")
