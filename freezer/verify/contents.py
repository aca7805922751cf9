"""Compares the files of a bundle with its manifest."""

import os
import posixpath
import stat
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from freezer.base.files import folders_of, hash_file, is_within, worker_count
from freezer.base.links import is_link
from freezer.base.progress import Progress, Step
from freezer.installer.contents import JOURNALS, SETUP_FOLDER
from freezer.manifest.model import MANIFEST_NAME, DataTarget, FileEntry, Manifest
from freezer.target import system_of

Kind = Literal["changed", "missing", "added"]


_MOST_WORKERS = 16
_UNCHECKED = {"link": "is a link to data outside the bundle", "external": "is not shipped"}


@dataclass(frozen=True, order=True)
class Problem:
    path: str
    kind: Kind
    detail: str = ""


@dataclass(frozen=True)
class Contents:
    files: int  # how many were checked, and their bytes
    size: int
    problems: tuple[Problem, ...]
    unchecked: dict[str, str]  # data targets, and why


def check_contents(bundle: Path, manifest: Manifest, progress: Progress) -> Contents:
    """No link is followed, and only regular files are opened."""
    unchecked = {
        data.target: _UNCHECKED.get(data.mode, "is writable")
        for data in manifest.data
        if data.writable or data.mode != "copy"
    }
    unchecked |= {data.target: "is optional, and not installed" for data in _not_installed(bundle, manifest)}
    scope = _Scope(manifest, unchecked)
    expected = {path: entry for path, entry in manifest.files.items() if scope.covers(path)}
    folders = {folder for folder in manifest.folders if scope.covers(folder)}
    known_folders = {"", *folders, *folders_of([*folders, *expected, *unchecked])}
    absent = {*expected, *folders}
    problems, to_hash = [], []
    with progress.step(f"Check the files of {manifest.name}") as step:
        for path, status in _walk(bundle, "", scope):
            absent.discard(path)
            if isinstance(status, OSError):
                problems.append(Problem(path or ".", "changed", f"cannot be read: {status.strerror}"))
            elif path in expected:
                if detail := _mismatch(expected[path], status, manifest):
                    problems.append(Problem(path, "changed", detail))
                else:
                    to_hash.append(path)
            elif path in known_folders:
                if not stat.S_ISDIR(status.st_mode):
                    problems.append(Problem(path, "changed", f"is now {_kind_of(status)}"))
            elif not stat.S_ISDIR(status.st_mode):
                problems.append(Problem(path, "added", "" if stat.S_ISREG(status.st_mode) else _kind_of(status)))
            elif _is_empty(bundle / path):
                problems.append(Problem(path, "added", "an empty folder"))
        problems += [Problem(path, "missing", "" if path in expected else "a folder") for path in absent]
        problems += _hash_all(bundle, {path: expected[path] for path in to_hash}, step)
    size = sum(entry.size for entry in expected.values())
    return Contents(len(expected), size, tuple(sorted(problems)), unchecked)


def _not_installed(bundle: Path, manifest: Manifest) -> Iterator[DataTarget]:
    """The optional targets of which no file is there. One that is there in part is damaged."""
    for data in (data for data in manifest.data if data.optional):
        if not any(
            os.path.lexists(bundle / path) for path, file in manifest.files.items() if file.owner == data.target
        ):
            yield data


class _Scope:
    """Targets nest, and the innermost one decides whether a path is checked."""

    def __init__(self, manifest: Manifest, unchecked: Collection[str]) -> None:
        innermost_first = sorted(manifest.data, key=lambda data: -len(data.target))
        self._targets = {data.target: data.target not in unchecked for data in innermost_first}
        self._targets[SETUP_FOLDER] = False
        writable = (data.target for data in manifest.data if data.writable)
        self._others = {MANIFEST_NAME, *(target + suffix for target in writable for suffix in JOURNALS)}

    def covers(self, path: str) -> bool:
        verdicts = (checked for target, checked in self._targets.items() if is_within(path, target))
        return path not in self._others and next(verdicts, True)

    def leads_to_covered(self, folder: str) -> bool:
        return any(checked and is_within(target, folder) for target, checked in self._targets.items())


def _walk(bundle: Path, folder: str, scope: _Scope) -> Iterator[tuple[str, os.stat_result | OSError]]:
    try:
        with os.scandir(bundle / folder) as listing:
            for entry in listing:
                path = posixpath.join(folder, entry.name)
                if covered := scope.covers(path):
                    yield path, entry.stat(follow_symlinks=False)
                if _is_real_folder(entry) and (covered or scope.leads_to_covered(path)):
                    yield from _walk(bundle, path, scope)
    except OSError as error:
        yield folder, error


def _is_real_folder(entry: os.DirEntry[str]) -> bool:
    return entry.is_dir(follow_symlinks=False) and not is_link(entry.path)


def _is_empty(folder: Path) -> bool:
    try:
        return not any(folder.iterdir())
    except OSError:
        return False  # the walk reports it


def _kind_of(status: os.stat_result) -> str:
    kinds = {stat.S_IFREG: "a file", stat.S_IFDIR: "a folder", stat.S_IFLNK: "a link"}
    return kinds.get(stat.S_IFMT(status.st_mode), "a special file")


def _mismatch(entry: FileEntry, status: os.stat_result, manifest: Manifest) -> str:
    if not stat.S_ISREG(status.st_mode):
        return f"is now {_kind_of(status)}"
    if status.st_size != entry.size:
        return f"has {status.st_size:,} bytes, not {entry.size:,}"
    # Windows has attributes in place of modes, both in its bundles and on its disks.
    has_modes = not hasattr(status, "st_file_attributes") and system_of(manifest.platform).has_modes
    if has_modes and bool(status.st_mode & stat.S_IXUSR) != entry.executable:
        return "is no longer executable" if entry.executable else "is now executable"
    return ""


def _hash_all(bundle: Path, files: dict[str, FileEntry], step: Step) -> list[Problem]:
    step.expect(sum(entry.size for entry in files.values()))
    waiting = sorted(files, key=lambda path: files[path].size)  # taken from the end, so the largest start first
    stopping = False

    def advance(amount: int) -> None:
        if stopping:
            raise InterruptedError
        step.advance(amount)

    def work(_: int) -> list[Problem]:
        problems = []
        while not stopping:
            try:
                path = waiting.pop()
            except IndexError:
                break
            try:
                if hash_file(f"{bundle}/{path}", advance) != files[path].sha256:
                    problems.append(Problem(path, "changed", "has other contents"))
            except OSError as error:
                problems.append(Problem(path, "changed", f"cannot be read: {error.strerror}"))
        return problems

    workers = min(worker_count(), _MOST_WORKERS)
    with ThreadPoolExecutor(workers) as pool:
        try:
            return [problem for found in pool.map(work, range(workers)) for problem in found]
        finally:
            stopping = True
