"""Scratch folders that do not outlive their use."""

import contextlib
import os
import stat
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

_PREFIX = "freezer-run-"
_LOCK = "in-use"
_SETTLED_SECONDS = 60
# A socket's path is limited to about 100 bytes, and multiprocessing adds over 30 to TMPDIR.
_LONGEST_SHORT_PARENT = 30


@contextlib.contextmanager
def scratch_folder(*, outside: Path, short: bool = False) -> Iterator[Path]:
    """A private folder that is not within `outside`. Those that a killed freezer left are removed first."""
    parent = Path(tempfile.gettempdir()).resolve()
    if parent.is_relative_to(outside) or (short and len(os.fsencode(parent)) > _LONGEST_SHORT_PARENT):
        usual = (Path(name).resolve() for name in ("/tmp", "/var/tmp") if os.access(name, os.W_OK))
        parent = next((each for each in usual if not each.is_relative_to(outside)), parent)
    _remove_abandoned(parent)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    try:
        with FileLock(folder / _LOCK):
            yield folder
    finally:
        remove(folder)


def emptied(folder: Path) -> Path:
    remove(folder)
    folder.mkdir(parents=True)
    return folder


def remove(path: Path) -> None:
    """Remove a file or a tree, whatever permissions an app gave it, without following links."""
    try:
        mode = path.lstat().st_mode
    except FileNotFoundError:
        return
    if not stat.S_ISDIR(mode):
        path.unlink()
        return
    if mode & stat.S_IRWXU != stat.S_IRWXU:
        path.chmod(stat.S_IRWXU)
    for child in list(path.iterdir()):
        remove(child)
    path.rmdir()


def _remove_abandoned(parent: Path) -> None:
    for lock in parent.glob(f"{_PREFIX}*/{_LOCK}"):
        # Still in use (a timeout is an OSError), or another user's.
        with contextlib.suppress(OSError):
            if not lock.parent.is_symlink() and time.time() - lock.stat().st_mtime > _SETTLED_SECONDS:
                with FileLock(lock, timeout=0):
                    remove(lock.parent)
