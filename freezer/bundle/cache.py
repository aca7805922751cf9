"""Folders that are made once for each set of inputs, and that appear whole or not at all."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock

from freezer.errors import BuildError
from freezer.files import digest_of, remove_tree, write_atomically
from freezer.version import __version__

_TAG = b"Signature: 8a477f597d28d172789f06886806bc55\n# freezer's cache. See https://bford.info/cachedir/\n"


class DamagedEntry(BuildError):
    """A cache entry no longer holds what was put there. The build drops it and makes it again."""

    def __init__(self, entry: Path) -> None:
        super().__init__(
            f"The cache entry {entry} is damaged.", "Check the disk, or move the cache: FREEZER_CACHE_DIR."
        )
        self.entry = entry


@dataclass(frozen=True)
class Cache:
    root: Path

    @classmethod
    def of_user(cls) -> "Cache":
        folder = os.environ.get("FREEZER_CACHE_DIR") or platformdirs.user_cache_dir("freezer", appauthor=False)
        return cls(Path(folder).expanduser().absolute())

    def place(self, kind: str, *inputs: object) -> Path:
        return self.root / kind / digest_of(__version__, *inputs)

    def entry(self, place: Path, make: Callable[[Path], object]) -> Path:
        """Return `place`, first having `make` fill an empty folder for it if it is not there."""
        if not place.is_dir():
            with self.lock(place):
                if not place.is_dir():
                    draft = place.with_suffix(".draft")
                    remove_tree(draft)
                    draft.mkdir()
                    try:
                        make(draft)
                        draft.rename(place)
                    finally:
                        remove_tree(draft)
        os.utime(place)  # pruning drops what was used longest ago
        return place

    def drop(self, place: Path) -> None:
        with self.lock(place):
            draft = place.with_suffix(".draft")
            remove_tree(draft)
            if place.exists():
                place.rename(draft)
                remove_tree(draft)

    def lock(self, place: Path) -> FileLock:
        if not (self.root / "CACHEDIR.TAG").exists():
            write_atomically(self.root / "CACHEDIR.TAG", _TAG)
        place.parent.mkdir(exist_ok=True)
        return FileLock(place.with_suffix(".lock"))
