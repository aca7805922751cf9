"""Streaming file operations, whose memory does not grow with a file's size."""

import errno
import hashlib
import io
import json
import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from freezer.base.links import is_link_status
from freezer.base.renames import rename

_CHUNK = 1 << 20
_ZEROS = bytes(_CHUNK)
# Linux caches a file in pieces as large as its writes, and an app that maps one byte is charged for the whole piece.
_WRITE = 1 << 16
# Windows, and its virus scanners, hold on to a program's files for a moment after its end.
_IN_USE_PAUSES = (0.01, 0.05, 0.2, 0.5, 1, 2)
_IN_USE_ERRORS = (5, 32, 145)  # access denied, sharing violation, folder not empty


def digest_of(*parts: object) -> str:
    """A short key for JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def file_in_the_way(path: Path) -> Path | None:
    """What lies above `path` and is no folder, so that `path` cannot be made."""
    nearest = next((each for each in path.absolute().parents if os.path.lexists(each)), None)
    return None if nearest is None or nearest.is_dir() else nearest


def hash_file(path: str | Path, on_bytes: Callable[[int], None] | None = None) -> str:
    digest = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:
        for chunk in _chunks(file):
            digest.update(chunk)
            if on_bytes:
                on_bytes(len(chunk))
    return digest.hexdigest()


def copy_and_hash(source: str | Path, copy: str | Path, on_bytes: Callable[[int], None] | None = None) -> str:
    """Copy a file's contents and return their SHA-256. Long runs of zeros become holes."""
    digest = hashlib.sha256()
    with open(source, "rb", buffering=0) as reader, open(copy, "xb") as writer:
        has_holes = False
        for chunk in _chunks(reader):
            digest.update(chunk)
            if chunk == _ZEROS:
                writer.seek(_CHUNK, os.SEEK_CUR)
                has_holes = True
            else:
                whole = memoryview(chunk)
                writer.writelines(whole[start : start + _WRITE] for start in range(0, len(chunk), _WRITE))
            if on_bytes:
                on_bytes(len(chunk))
        if has_holes:
            writer.truncate()
    return digest.hexdigest()


def _chunks(file: io.FileIO) -> Iterator[bytes]:
    """A hole is not read, which would only fill the page cache with zeros."""
    while chunk := file.read(_CHUNK):
        yield chunk
        if chunk == _ZEROS and hasattr(os, "SEEK_DATA") and file.seekable():
            start = file.tell()
            try:
                end = file.seek(start, os.SEEK_DATA)
            except OSError as error:
                end = os.fstat(file.fileno()).st_size if error.errno == errno.ENXIO else start
            whole = max(end - start, 0) // _CHUNK
            file.seek(start + whole * _CHUNK)
            yield from (_ZEROS for _ in range(whole))


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_bytes(content)
        rename(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def sealed(content: bytes) -> bytes:
    """With its checksum on a first line."""
    return hashlib.sha256(content).hexdigest().encode() + b"\n" + content


def read_sealed(path: Path) -> bytes | None:
    """None if the file is gone, or is not what `sealed` gave."""
    try:
        checksum, _, content = path.read_bytes().partition(b"\n")
    except FileNotFoundError:
        return None
    return content if hashlib.sha256(content).hexdigest().encode() == checksum else None


def remove(path: Path) -> None:
    """Remove a file or a tree if it is there, whatever its permissions, without following links."""
    try:
        status = path.lstat()
    except FileNotFoundError:
        return
    if is_link_status(status) or not stat.S_ISDIR(status.st_mode):
        # Only Windows refuses to delete a read-only file, and elsewhere its mode may be shared by a hard link.
        if getattr(status, "st_file_attributes", 0) & stat.FILE_ATTRIBUTE_READONLY and not is_link_status(status):
            path.chmod(stat.S_IRWXU)
        _when_free(path.unlink)
        return
    if status.st_mode & stat.S_IRWXU != stat.S_IRWXU:
        path.chmod(stat.S_IRWXU)
    for child in list(path.iterdir()):
        remove(child)
    _when_free(path.rmdir)


def _when_free(delete: Callable[[], None]) -> None:
    for pause in _IN_USE_PAUSES:
        try:
            return delete()
        except OSError as error:
            if getattr(error, "winerror", 0) not in _IN_USE_ERRORS:
                raise
        time.sleep(pause)
    return delete()


def is_within(path: str, folder: str) -> bool:
    """For relative paths with forward slashes; "" is the top."""
    return not folder or path == folder or path.startswith(folder + "/")


def folders_of(paths: Iterable[str]) -> set[str]:
    """Every folder on the way to these relative paths. One that ends in a slash is a folder itself."""
    folders: set[str] = set()
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in folders:
            folders.add(path)
    return folders


def worker_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
