"""Unpacks a one-file executable, which is its standard input. The launcher runs it while holding the app's lock.

It takes the place of the runtime in a Python that has almost no standard library. In the app's folder:

  lock                      held while anything here is being changed
  <key>/files/              the program, laid out as a bundle
  <key>/ready               newer than every folder of a whole program; each running app holds a shared lock on it
  <key>.starter, .draft     this Python, and a version that is being unpacked or removed
  <key>.view-<location>/    see unpacked.py
"""

import _frozen_importlib as bootstrap
import _frozen_importlib_external as external
import marshal
import os
import stat
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

LOCK, READY, FILES, STARTER, INDEX = "lock", "ready", "files", ".starter", "payload.bin"
DAMAGED = 3  # the exit status after which no other folder is worth trying
SHIPPED_TIME = 315532800  # tells unpacked files from those that the app wrote
ELF_HEADER, LENGTH_BYTES = 64, 3
_OTHER_VERSIONS_KEPT = 2


class _Damaged(Exception):
    """The executable's own bytes are wrong."""


def main(starter: str, is_stand_in: bool) -> None:
    with open(f"{starter}/{INDEX}", "rb") as file:
        index = marshal.load(file)
    signal = _load("_signal", {}, starter)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    zlib, fcntl = (_load(name, index["extensions"], starter) for name in ("zlib", "fcntl"))
    os.umask(0o077)
    folder, status = os.path.dirname(starter), 0
    try:
        _remove_old(folder, index["key"], fcntl)
        _unpack(f"{folder}/{index['key']}", index, zlib.decompress)
    except (_Damaged, zlib.error):
        status = DAMAGED
        print(f"{index['name']}: this file is damaged or cut short. Copy or download it again.", file=sys.stderr)
    except OSError as error:
        status = 1
        print(f"{index['name']}: cannot unpack into {folder}: {error.strerror}.", file=sys.stderr)
    _remove(f"{folder}/{index['key']}.draft")
    _remove(starter)
    sys.exit(status)


def _load(name: str, extensions: "dict[str, str]", starter: str) -> "Any":
    if name in sys.modules or name not in extensions:
        return __import__(name)
    return bootstrap._load(external.spec_from_file_location(name, f"{starter}/{extensions[name]}"))  # type: ignore[attr-defined]


def _unpack(version: str, index: "dict[str, Any]", decompress: "Callable[[bytes], bytes]") -> None:
    """A new version appears whole. One that has lost files is mended where it is, since it may be running."""
    folders = ["", *(f"/{FILES}{os.fsdecode(name)}" for name in index["folders"])]
    if not all(_is_private_or_absent(version + name) for name in folders):
        _discard(version)
    target = version if os.path.isdir(version) else f"{version}.draft"
    for name in folders:
        os.makedirs(target + name, 0o700, exist_ok=True)  # a default ACL would override the umask
    start = end_of_launcher(os.pread(0, ELF_HEADER, 0))
    for place, size, executable, offset in index["files"]:
        path = f"{target}/{FILES}/{os.fsdecode(place)}"
        if not _is_intact(path, size):
            _write(f"{target}/part", start + offset, size, decompress)
            os.chmod(f"{target}/part", 0o700 if executable else 0o600)
            _remove(path)
            os.rename(f"{target}/part", path)
    for name in folders:
        os.utime(target + name)  # in case the clock was set back
    with open(f"{target}/{READY}", "ab") as ready:
        os.utime(ready.fileno())
    os.rename(target, version)


def _is_private_or_absent(folder: str) -> bool:
    if not os.path.lexists(folder):
        return True
    status = os.lstat(folder)
    return stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid() and not status.st_mode & 0o077


def _is_intact(path: str, size: int) -> bool:
    try:
        status = os.lstat(path)
    except FileNotFoundError:
        return False
    found = (stat.S_ISREG(status.st_mode), status.st_uid, status.st_size, status.st_mtime)
    return found == (True, os.geteuid(), size, SHIPPED_TIME)


def end_of_launcher(header: bytes) -> int:
    """The table of sections comes last in an ELF file."""
    table, size, count = (int.from_bytes(part, "little") for part in (header[40:48], header[58:60], header[60:62]))
    return table + size * count


def _write(path: str, offset: int, size: int, decompress: "Callable[[bytes], bytes]") -> None:
    """A file is a run of blocks, each a length and a zlib stream."""
    with open(path, "wb") as file:
        while size > 0:
            length = int.from_bytes(os.pread(0, LENGTH_BYTES, offset), "little")
            size -= file.write(decompress(os.pread(0, length, offset + LENGTH_BYTES)))
            offset += LENGTH_BYTES + length
    if size:
        raise _Damaged
    os.utime(path, (SHIPPED_TIME, SHIPPED_TIME))


def _remove_old(folder: str, key: str, fcntl: "Any") -> None:
    names = [name for name in os.listdir(folder) if name not in (LOCK, key, key + STARTER)]
    for name in names:
        if name.endswith((".draft", STARTER)):
            _remove(f"{folder}/{name}")
    versions = [f"{folder}/{name}" for name in names if len(name) == len(key) and "." not in name]
    for version in sorted(versions, key=lambda path: -os.lstat(path).st_mtime_ns)[_OTHER_VERSIONS_KEPT:]:
        try:
            with open(f"{version}/{READY}", "ab") as ready:
                fcntl.flock(ready, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _discard(version)
        except OSError:
            continue  # it is running
    for name in names:
        owner, is_view, _ = name.partition(".view-")
        if is_view and owner != key and not os.path.exists(f"{folder}/{owner}"):
            _remove(f"{folder}/{name}", only_shipped=True)


def _discard(version: str) -> None:
    os.rename(version, f"{version}.draft")
    _remove(f"{version}.draft")


def _remove(path: str, *, only_shipped: bool = False) -> None:
    """As much as can be removed. No link is followed."""
    try:
        status = os.lstat(path)
        if stat.S_ISDIR(status.st_mode):
            for name in os.listdir(path):
                _remove(f"{path}/{name}", only_shipped=only_shipped)
            os.rmdir(path)
        elif not only_shipped or stat.S_ISLNK(status.st_mode) or status.st_mtime == SHIPPED_TIME:
            os.unlink(path)
    except OSError:
        return
