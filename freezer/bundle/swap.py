"""Puts a finished folder in the place of a bundle, so that a kill at any moment leaves one whole bundle."""

import contextlib
import ctypes
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from freezer.errors import BuildError
from freezer.files import remove_tree

_CURRENT_FOLDER, _EXCHANGE = -100, 2  # AT_FDCWD and RENAME_EXCHANGE


@contextlib.contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Keep other builds from writing to `folder`, whichever cache they use."""
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as held:
        if not _lock_itself(folder, held):
            held.enter_context(FileLock(folder / ".freezer.lock"))
        yield


def _lock_itself(folder: Path, held: contextlib.ExitStack) -> bool:
    """This leaves no file behind, but Windows and some network file systems cannot do it."""
    if sys.platform == "win32":
        return False
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    held.callback(os.close, descriptor)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    except OSError:
        return False
    return True


def swap_in(stage: Path, bundle: Path) -> None:
    """Afterwards `stage` is the old bundle, or nothing."""
    if not bundle.exists():
        stage.rename(bundle)
    elif not _exchange(stage, bundle):
        try:
            bundle.rename(_set_aside(bundle))
        except PermissionError as error:
            raise BuildError(f"{bundle} is in use.", "Close the app, and any window that shows its folder.") from error
        try:
            stage.rename(bundle)
        finally:
            recover(bundle)


def recover(bundle: Path) -> None:
    """Finish or undo a swap that had to be done in two steps."""
    aside = _set_aside(bundle)
    if aside.exists() and not bundle.exists():
        aside.rename(bundle)
    remove_tree(aside)


def _set_aside(bundle: Path) -> Path:
    return bundle.with_name(f".{bundle.name}.previous")


def _exchange(first: Path, second: Path) -> bool:
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    if rename is None:
        return False
    return not rename(_CURRENT_FOLDER, os.fsencode(first), _CURRENT_FOLDER, os.fsencode(second), _EXCHANGE)
