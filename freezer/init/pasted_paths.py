"""Finds here the files that a command names, which may have been written on another machine."""

import glob
import os
import re
from pathlib import Path

from freezer.recipe.values import leads_outside, normal_path

_WORKING_FOLDER = re.compile(r"(?i)^(\$\(pwd\)|\$\{?pwd\}?|\$PSScriptRoot|%cd%)[\\/]|^%~dp0[\\/]?")


def relative_to(folder: Path, path: Path) -> str:
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:  # on another drive
        return path.as_posix()


def local_spelling(folder: Path, written: str) -> str:
    """Relative to the folder. Of an absolute path that is not here, the longest end that is."""
    path = normal_path(os.path.expanduser(_WORKING_FOLDER.sub("", written)))
    if matches(folder, path):
        inside = relative_to(folder, folder / path)
        return path if leads_outside(inside) else inside
    parts = path.split("/") if leads_outside(path) and not path.startswith("..") else []
    ends = ("/".join(parts[start:]) for start in range(1, len(parts)))
    return next((end for end in ends if not glob.has_magic(end.split("/")[0]) and matches(folder, end)), path)


def matches(folder: Path, pattern: str) -> list[str]:
    if os.path.exists(folder / pattern):
        return [pattern]
    return sorted(map(normal_path, glob.glob(pattern, root_dir=folder, recursive=True)))
