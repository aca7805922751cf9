"""A copy of the user's project in another folder, with new times and another order of files."""

import contextlib
import os
import shutil
from pathlib import Path

from freezer.base.files import copy_and_hash
from freezer.base.links import is_link, make_link
from freezer.manifest.markers import is_generated
from freezer.recipe import Recipe

_LARGEST_COPIED = 1 << 20
_GENERATED_NAMES = (".git", ".symbols", "node_modules")


def copy_project(recipe: Recipe, root: Path) -> Path:
    """Repeat the project's absolute path below `root`, and return the recipe there.

    The project's neighbours become links, so that `../` leads where it did.
    """
    original, copy = Path(recipe.folder.anchor), root
    for part in recipe.folder.parts[1:]:
        copy.mkdir(exist_ok=True)
        with contextlib.suppress(PermissionError):
            for neighbour in original.iterdir():
                if os.path.normcase(neighbour.name) != os.path.normcase(part):
                    _link_neighbour(copy / neighbour.name, neighbour)
        original, copy = original / part, copy / part
    # A `compare` case runs the app, which could write through a link into the user's files.
    may_link = not any(case.compare for case in recipe.smoke)
    data = {Path(os.path.normpath(recipe.folder / item.source)) for item in recipe.data if item.source}
    _copy_folder(original, copy, {root.parent, *(data if may_link else ())}, may_link)
    return copy / recipe.path.name


def _copy_folder(folder: Path, copy: Path, linked: set[Path], may_link: bool) -> None:
    copy.mkdir(exist_ok=True)
    for path in sorted(folder.iterdir(), reverse=True):
        new = copy / path.name
        if is_link(path):
            _link_or_copy(new, Path(os.readlink(path)), path)
        elif path in linked or not os.access(path, os.R_OK) or (path.is_dir() and _is_left_in_place(path)):
            _link_or_copy(new, path, path)
        elif path.is_dir():
            _copy_folder(path, new, linked, may_link)
        elif path.is_file():
            status = path.stat()
            if may_link and status.st_size > _LARGEST_COPIED:
                _link_or_copy(new, path, path)
            else:
                copy_and_hash(path, new)
                new.chmod(0o600 | status.st_mode & 0o100)


def _link_neighbour(link: Path, neighbour: Path) -> None:
    try:
        make_link(link, neighbour)
    except OSError:
        if neighbour.is_file() and neighbour.stat().st_size <= _LARGEST_COPIED:
            with contextlib.suppress(OSError):  # in use, and so hardly an input of the build
                shutil.copyfile(neighbour, link)


def _link_or_copy(link: Path, target: Path, original: Path) -> None:
    try:
        make_link(link, target)
    except OSError:
        if original.is_dir():
            shutil.copytree(original, link)
        else:
            shutil.copyfile(original, link)


def _is_left_in_place(folder: Path) -> bool:
    return folder.name in _GENERATED_NAMES or is_generated(folder)
