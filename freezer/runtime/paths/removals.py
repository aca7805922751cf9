"""Removing and renaming. An app that clears or rotates its output folder must not take the installed one with it."""

import errno
import functools
import os

from .own_files import OwnFiles
from .stand_ins import moved

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def removers(own_files: OwnFiles) -> "dict[str, Callable[..., Any]]":
    """What takes the place of these functions of `os`."""
    deleting = {name: removing(own_files, getattr(os, name)) for name in ("remove", "unlink", "rmdir")}
    return deleting | {name: _renaming(own_files, getattr(os, name)) for name in ("rename", "replace")}


def removing(own_files: OwnFiles, remove: "Any") -> "Any":
    @functools.wraps(remove)
    def call(path: "Any", *arguments: "Any", **keywords: "Any") -> None:
        if keywords.get("dir_fd") is not None:
            remove(path, *arguments, **keywords)
        elif not _hide(own_files, path) or os.path.lexists(path):
            remove(moved(path, own_files.for_reading), *arguments, **keywords)

    return call


def _hide(own_files: OwnFiles, path: "Any") -> "str | None":
    return own_files.hide(os.fsdecode(path)) if isinstance(path, str | bytes | os.PathLike) else None


def _renaming(own_files: OwnFiles, rename: "Any") -> "Any":
    def call(src: "Any", dst: "Any", **folders: "Any") -> None:
        if any(each is not None for each in folders.values()):
            rename(src, dst, **folders)
            return
        installed = _hide(own_files, src)
        source, destination = moved(src, own_files.for_reading), moved(dst, own_files.for_writing)
        if installed and not (os.path.isdir(installed) and os.path.isdir(source)):
            _copy(rename, installed, destination)
            return
        try:
            rename(source, destination)
        except OSError as error:
            # A draft in the caller's folder may take the place of a file in the bundle, which can lie on another disk.
            if error.errno != errno.EXDEV or (source, destination) == (src, dst):
                raise
            _copy(rename, source, destination)
            import shutil

            (shutil.rmtree if os.path.isdir(source) else os.remove)(source)

    return call


def _copy(rename: "Any", source: "Any", destination: "Any") -> None:
    """So that it appears whole."""
    import shutil
    import tempfile

    source, destination = (os.path.join(os.getcwd(), os.fsdecode(each)) for each in (source, destination))
    with tempfile.TemporaryDirectory(dir=os.path.dirname(destination.rstrip(os.sep))) as beside:
        draft = os.path.join(beside, "draft")
        (shutil.copytree if os.path.isdir(source) else shutil.copy2)(source, draft)
        rename(draft, destination)
