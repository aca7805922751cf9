"""Reads the installed folder, and tells what was shipped from what the app or its user put there."""

import stat
from collections.abc import Collection
from typing import NamedTuple

from .contents import MANIFEST, Version, data_group, database_of
from .errors import SetupError
from .files import Listing, hash_file, inside, is_folder, list_folder
from .watcher import Watcher


class Survey(NamedTuple):
    listing: Listing
    intact: set[str]  # shipped files that are as they were shipped
    damaged: set[str]  # shipped files that should not have changed, and have
    local: Listing  # what stays as it is: all that is not freezer's to replace
    touched: set[str]  # the writable targets that stay as they are, each as one whole


def survey(bundle: str, old: Version, new: Version, watcher: Watcher) -> Survey:
    listing = list_folder(bundle)
    present = [path for path in old.files if path in listing and stat.S_ISREG(listing[path].st_mode)]
    candidates = [path for path in present if listing[path].st_size == old.files[path].size]
    if candidates:
        watcher.begin("Checking the installed files", sum(old.files[path].size for path in candidates))
    intact = {path for path in candidates if hash_file(inside(bundle, path), watcher.advance) == old.files[path].sha256}
    damaged = {path for path in present if not (path in intact or old.is_writable(path) or new.is_writable(path))}
    damaged |= _outdated_databases(listing, damaged, old, new)
    shipped = {MANIFEST, *intact, *damaged}
    folders = _with_parents(old.folders, old.files)
    local = {
        path: status
        for path, status in listing.items()
        if path not in shipped
        and not (path in folders and is_folder(status))
        and ("__pycache__" not in path.split("/") or old.is_writable(path))  # it describes the old code
    }

    def writable_target(path: str) -> str | None:
        return next((each.target_of(path) for each in (old, new) if each.is_writable(path)), None)

    # A database is several files, of which the app may have changed only one, or only added one.
    written = {writable_target(database_of(path)) for path, status in local.items() if not is_folder(status)}
    gone = (path for path in old.files if path not in listing and old.is_writable(path) and new.is_writable(path))
    thinned = {target for target in map(old.target_of, gone) if target in listing}
    touched = {target for target in written | thinned if target}
    local = {path: status for path, status in listing.items() if path in local or writable_target(path) in touched}
    return Survey(listing, intact, damaged, local, touched)


def _outdated_databases(listing: Listing, damaged: Collection[str], old: Version, new: Version) -> set[str]:
    """Read-only ones that the app wrote to and that are replaced, with the journals that would corrupt the new."""
    journals = {path: database_of(path) for path in listing if path not in old.files and database_of(path) in old.files}
    written = {database for path, database in journals.items() if listing[path].st_size and not path.endswith("-shm")}
    written = {path for path in written if path in listing and not (old.is_writable(path) or new.is_writable(path))}
    going = {path for path in written if path in damaged or new.files.get(path) != old.files[path]}
    return going | {path for path, database in journals.items() if database in going}


def optional_data_in(listing: Listing, old: Version, new: Version) -> set[str]:
    groups = {file.group for path, file in old.files.items() if path in listing}
    return {target for target in new.optional if data_group(target) in groups}


def to_install(found: Survey, old: Version, new: Version, optional: Collection[str]) -> tuple[set[str], list[str]]:
    """The new version's folders and files, less what the app has touched and the optional data that is not wanted."""
    left_out = new.optional - set(optional)
    groups_left_out = {data_group(target) for target in left_out}

    def is_skipped(path: str) -> bool:
        is_touched = new.target_of(path) in found.touched or old.target_of(path) in found.touched
        return new.target_of(path) in left_out or (is_touched and new.is_writable(path))

    def is_there(path: str) -> bool:
        return path in found.local and path in found.intact and old.files[path].sha256 == new.files[path].sha256

    wanted = (path for path, file in new.files.items() if file.group not in groups_left_out)
    files = [path for path in wanted if not is_skipped(path) and not is_there(path)]
    folders = _with_parents([path for path in new.folders if not is_skipped(path)], files)
    taken = [path for path in files if path in found.local]
    taken += [path for path in folders if path in found.local and not is_folder(found.local[path])]
    taken += _with_parents((), found.local).intersection(files)
    if taken:
        raise SetupError(
            f"The new version needs the name {min(taken)}, which a file or link of yours has. Move that away."
        )
    return folders, files


def _with_parents(folders: Collection[str], paths: Collection[str]) -> set[str]:
    found = set(folders)
    for path in (*folders, *paths):
        while (path := path.rpartition("/")[0]) and path not in found:
            found.add(path)
    return found
