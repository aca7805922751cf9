"""Links, also where Windows keeps symbolic ones for privileged users."""

import os
import stat
from pathlib import Path

_JUNCTION_TAG = 0xA0000003


def is_link(path: str | Path) -> bool:
    """A symbolic link, or a junction, which os.path.islink takes for a folder."""
    try:
        return is_link_status(os.lstat(path))
    except OSError:
        return False


def is_link_status(status: os.stat_result) -> bool:
    return stat.S_ISLNK(status.st_mode) or getattr(status, "st_reparse_tag", 0) == _JUNCTION_TAG


def make_link(link: Path, target: Path) -> None:
    """Raises OSError where the system allows no kind of link to `target`."""
    try:
        os.symlink(target, link, target_is_directory=(link.parent / target).is_dir())
    except OSError as refusal:
        if hasattr(refusal, "winerror") and (link.parent / target).is_dir():
            import _winapi

            try:
                _winapi.CreateJunction(os.path.abspath(link.parent / target), str(link))  # type: ignore[attr-defined,unused-ignore]
            except OSError:
                if not is_link(link) and link.is_dir():
                    link.rmdir()  # a junction starts as an empty folder
                raise
        else:
            raise
