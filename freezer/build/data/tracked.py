"""The tracked files that become data targets by themselves: heavy ones, and databases."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from freezer.base.files import folders_of

_HEAVY_SIZE, _HEAVY_COUNT = 5_000_000, 1000
DATABASES = (".db", ".db3", ".sqlite", ".sqlite3")


@dataclass(frozen=True)
class TrackedData:
    target: str
    source: str
    files: dict[str, str]  # sources, by bundle path
    writable: bool = False


def tracked_data(
    files: Mapping[str, str], loose: Collection[str], taken: Iterable[str]
) -> tuple[list[TrackedData], dict[str, str]]:
    """The targets, and the rest of `files`. Only `loose` ones can move, and no folder that holds a `taken` path."""
    mixed = folders_of([*taken, *(path for path in files if path not in loose)])
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    rest, found = {}, []
    for path, source in files.items():
        if path not in loose:
            rest[path] = source
        elif _is_database(source):
            # Opening one can write to it, and an update must not replace what the customer has saved.
            found.append(TrackedData(path, source, {path: source}, writable=True))
        else:
            groups[_outermost(path, mixed)][path] = source
    for target, group in groups.items():
        if len(group) >= _HEAVY_COUNT or sum(map(os.path.getsize, group.values())) >= _HEAVY_SIZE:
            path, source = next(iter(group.items()))
            found.append(TrackedData(target, source[: len(source) - len(path) + len(target)], group))
        else:
            rest |= group
    return found, dict(sorted(rest.items()))


def _outermost(path: str, mixed: Collection[str]) -> str:
    """The widest folder around a file that holds only loose files, or else the file."""
    end = path.find("/")
    while end >= 0 and path[:end] in mixed:
        end = path.find("/", end + 1)
    return path if end < 0 else path[:end]


def _is_database(source: str) -> bool:
    if not source.lower().endswith(DATABASES):
        return False
    with open(source, "rb") as file:
        return file.read(16) == b"SQLite format 3\0"
