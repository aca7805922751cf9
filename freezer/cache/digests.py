"""The hash of a large file, which is read again only after it has changed."""

import os
from pathlib import Path

from freezer.base.files import hash_file
from freezer.cache.stamps import UNKNOWN, lasting_stamp
from freezer.cache.store import Cache

_LARGE = 1_000_000  # bytes; a smaller file is read as quickly as its entry


def remembered_hash(file: str | Path, cache: Cache) -> str:
    status = os.stat(file)
    stamp = lasting_stamp(status, max(status.st_mtime_ns, status.st_ctime_ns))
    if stamp == UNKNOWN or status.st_size <= _LARGE:
        return hash_file(file)
    entry = cache.entry_path("digests", os.path.abspath(file), stamp)
    return (cache.entry(entry, lambda folder: (folder / "sha256").write_text(hash_file(file))) / "sha256").read_text()
