"""A real copy of chosen files, which can be put back as it was."""

import os
import shutil
import stat
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path

from freezer.base.files import remove
from freezer.base.links import is_link, is_link_status
from freezer.sandbox.shared_files import CAN_MAKE_SYMLINKS, clone

Stamp = tuple[int, ...]
# By relative path: the file to copy, the text of a symbolic link, or None for a folder.
Contents = Mapping[str, Path | str | None]


class Mirror:
    """`share(name, source, destination)` may put a file in place without copying it, and says whether it did."""

    def __init__(self, root: Path, contents: Contents, share: Callable[[str, Path, Path], bool] | None = None) -> None:
        self.root, self._share = root, share
        self._contents = dict(sorted(contents.items()))
        self._stamps: dict[str, Stamp] = {}

    def restore(self) -> None:
        """Make the copy; later, undo what has happened to it since."""
        self.root.mkdir(parents=True, exist_ok=True)
        intact = set(self._remove_changes(str(self.root), ""))
        for name, source in self._contents.items():
            if name in intact:
                continue
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if source is None:
                path.mkdir(exist_ok=True)
            elif isinstance(source, str):
                path.symlink_to(source)
            elif not (self._share and self._share(name, source, path)):
                copy_file(source, path)
            self._stamps[name] = stamp(path.lstat())

    def was_written(self, name: str) -> bool:
        return is_rewritten(self.root / name, self._stamps.get(name))

    def _remove_changes(self, folder: str, prefix: str) -> Iterator[str]:
        for entry in list(os.scandir(folder)):
            name, status = prefix + entry.name, os.lstat(entry.path)  # a listing's times lag on Windows
            if self._stamps.get(name) != stamp(status):
                remove(Path(entry.path))
                continue
            yield name
            if stat.S_ISDIR(status.st_mode):
                yield from self._remove_changes(entry.path, name + "/")


def stamp(status: os.stat_result) -> Stamp:
    """What changes when a file is written. A folder's contents are no part of it."""
    if stat.S_ISDIR(status.st_mode):
        return (status.st_mode, is_link_status(status))
    return (status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def is_rewritten(file: Path, before: Stamp | None) -> bool:
    """Whether it is new or has new contents. A change of permissions or a new hard link does not count."""
    return before is None or before[1:3] != stamp(file.lstat())[1:3]


def contents_of(source: Path, name: str, omit: Collection[str] = ()) -> dict[str, Path | str | None]:
    """List a file or a tree as `name`. Links that leave it are followed, so that a copy never leads to an original."""
    top = source.resolve()
    found: dict[str, Path | str | None] = {}

    def visit(path: Path, name: str, above: tuple[Path, ...]) -> None:
        if name in omit:
            return
        if above and is_link(path):
            text, real = os.readlink(path), Path(os.path.realpath(path))
            stays = Path(os.path.normpath(path.parent / text)).is_relative_to(top) and not os.path.isabs(text)
            if stays and CAN_MAKE_SYMLINKS:
                found[name] = text
                return
            path = real
        if os.path.isfile(path):
            found[name] = path
        elif os.path.isdir(path) and path not in above:
            found[name] = None
            for child in path.iterdir():
                visit(child, f"{name}/{child.name}".lstrip("/"), (*above, path))

    visit(top, name, ())
    found.pop("", None)
    return found


def copy_file(source: Path, destination: Path) -> None:
    """Copy a file, sharing its blocks where the file system can. The copy is writable and keeps the file's time."""
    if not clone(source, destination):
        shutil.copyfile(source, destination)
    status = source.stat()
    os.chmod(destination, status.st_mode & 0o777 | stat.S_IRUSR | stat.S_IWUSR)
    os.utime(destination, ns=(status.st_atime_ns, status.st_mtime_ns))
