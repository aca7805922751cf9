"""Ties the unpacked program of a one-file executable to the folder that the executable and its data are in.

The app's modules have their `__file__` in that folder. If they come with folders or files of their own, which were
packed, they have it in a view instead: a folder in the cache with those, and a link to each data target.
"""

import marshal
import os
import sys

from . import protocol

OWN_FILES = "onefile.bin"
EXECUTABLE = "_FREEZER_ONEFILE"  # from the launcher


def find_roots(internal: str, targets: "list[str]") -> "tuple[str, str]":
    """The folder with the data, and the one with the app's modules."""
    files = os.path.dirname(internal)
    try:
        with open(os.path.join(internal, OWN_FILES), "rb") as listing:
            own: list[str] = marshal.load(listing)
    except FileNotFoundError:
        return files, files
    version = os.path.dirname(files)
    home = os.path.dirname(_find_executable(version))
    if not own:
        return home, home
    view = f"{version}.view-{int.from_bytes(os.fsencode(home), 'big') % (2**89 - 1):x}"
    try:
        _fill_view(view, files, own, home, targets)
    except OSError as error:
        sys.exit(f"Cannot prepare {view}: {error.strerror}. Set {protocol.UNPACK_DIR} to another folder.")
    return home, view


def _find_executable(version: str) -> str:
    """Workers inherit it. One that was given an empty environment takes the executable that started last."""
    inherited, note = f"{EXECUTABLE}_{os.path.basename(version)}", os.path.join(version, "started")
    executable = os.environ.pop(EXECUTABLE, None)
    latest = os.readlink(note) if os.path.islink(note) else version
    if executable is None:
        return os.environ.get(inherited, latest)
    os.environ[inherited] = executable
    if sys.argv[0].startswith(version):
        sys.argv[0] = executable
    if latest != executable:
        try:
            os.symlink(executable, draft := f"{note}.{os.urandom(8).hex()}")
            os.replace(draft, note)
        except OSError:
            pass  # a read-only cache still runs
    return executable


def _fill_view(view: str, files: str, own: "list[str]", home: str, targets: "list[str]") -> None:
    for place in own:
        if not os.path.lexists(path := f"{view}/{place}"):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            if place.endswith("/"):
                continue
            try:
                os.link(f"{files}/{place}", path)  # a symbolic link would lead Path.resolve() away from the data
            except FileExistsError:
                continue
    waiting = [target for target in targets if not any(target.startswith(f"{outer}/") for outer in targets)]
    for place in waiting:
        if os.path.isdir(f"{files}/{place}") and os.path.isdir(f"{home}/{place}"):
            waiting += [f"{place}/{name}" for name in os.listdir(f"{home}/{place}")]
        elif not os.path.lexists(path := f"{view}/{place}"):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            try:
                os.symlink(os.path.join(home, place), path)
            except FileExistsError:
                continue
