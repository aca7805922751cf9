"""One pass over the data's files: it leaves out secrets, refuses damage, and plans the rest.

A file that an earlier build found nothing wrong with is not opened again until it changes.
"""

import contextlib
import os
import posixpath
import stat
import zlib
from array import array
from collections import ChainMap
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from freezer.base.files import read_sealed, sealed, write_atomically
from freezer.base.progress import Progress
from freezer.base.text import listed
from freezer.build.data.damage import Problem, problems_of, refuse
from freezer.build.data.found import FoundData
from freezer.cache.stamps import UNKNOWN
from freezer.manifest.markers import is_marker
from freezer.source.secrets import SETTINGS_FILES, holds_token, privacy_warnings, without_secrets

_LISTED = 20


@dataclass
class _Findings:
    problems: list[Problem] = field(default_factory=list)
    sound: "array[int]" = field(default_factory=lambda: array("q"))  # a mark for each file with nothing to report


def check_files(found: Sequence[FoundData], meant: Collection[Path], dist: Path, record: Path | None) -> None:
    """`meant` are the files that the recipe names, which ship whatever they look like."""
    before = array("q", (record and read_sealed(record)) or b"")
    known, findings = set(before), _Findings()
    shipped = [data for data in found if data.item.mode != "external"]
    paths = ChainMap(*(data.files for data in shipped))
    for data in shipped:
        marks = _plan(data, known, findings)
        if data.item.mode == "copy" and not data.item.hub:
            _keep_private(data, marks, meant, dist)
            findings.problems += _tokens(data, marks, meant)
        _find_damage(data, marks, paths, findings)
    refuse(findings.problems)
    if record and findings.sound != before:
        with contextlib.suppress(OSError):  # the next build will only be slower
            write_atomically(record, sealed(findings.sound.tobytes()))


def check_data(found: Sequence[FoundData], progress: Progress) -> None:
    for warning in (warning for data in found for warning in data.warnings):
        progress.warn(warning)


def _plan(data: FoundData, known: Collection[int], findings: _Findings) -> dict[str, int]:
    """Returns the marks of the files that need a closer look, by bundle path."""
    marks, target = {}, data.item.target
    # A file is looked at in other ways when it is the hub's, or only linked.
    kind = zlib.crc32(f"{data.item.mode} {bool(data.item.hub)}".encode())
    for path, source in data.files.items():
        try:
            data.planned.add_users_file(path, source, "data", target)
        except OSError as error:
            findings.problems.append(_unreadable(path, error))
            continue
        stamp = data.planned.files[path].stamp
        mark = stamp ^ zlib.crc32(source.encode(errors="surrogatepass"), kind) if stamp != UNKNOWN else UNKNOWN
        if mark in known:
            findings.sound.append(mark)
        else:
            marks[path] = mark
    return marks


def _keep_private(data: FoundData, marks: dict[str, int], meant: Collection[Path], dist: Path) -> None:
    files = {path: data.files[path] for path in marks}
    kept, warnings = without_secrets(files, meant, "give it a [[data]] entry of its own")
    for path in files.keys() - kept.keys():
        del data.files[path], data.planned.files[path], marks[path]
    named = set(map(os.path.abspath, meant))
    for path, source in kept.items():
        status = os.lstat(source)
        if source in named or stat.S_ISLNK(status.st_mode) or not status.st_mode & stat.S_IROTH:
            marks[path] = UNKNOWN  # what is said of it can change while it does not
    one_of_each_folder = {path.rpartition("/")[0]: source for path, source in data.files.items()}
    doubtful = (source for path, source in kept.items() if marks[path] == UNKNOWN)
    data.warnings += warnings + privacy_warnings([*one_of_each_folder.values(), *doubtful], dist)


def _tokens(data: FoundData, paths: Collection[str], meant: Collection[Path]) -> list[Problem]:
    """In the settings inside a folder that the recipe names. The app may need such a file, so none is just left out."""
    named = set(map(os.path.abspath, meant))
    settings = (path for path in paths if path.endswith(SETTINGS_FILES) and data.files[path] not in named)
    fix = "Take the token out, or if every customer may read it, give that file a [[data]] entry of its own."
    holding = [path for path in settings if holds_token(data.files[path])] if str(data.source) in named else []
    return [Problem(f"{path} seems to hold an access token", fix) for path in holding]


def _find_damage(data: FoundData, marks: dict[str, int], paths: Collection[str], findings: _Findings) -> None:
    empty = []
    for path, mark in marks.items():
        size = data.planned.files[path].size
        try:
            findings.problems += problems_of(path, data.files[path], size, paths) if size else ()
        except OSError as error:
            findings.problems.append(_unreadable(path, error))
        if not size and not is_marker(posixpath.basename(path)):
            empty.append(path)
        elif mark != UNKNOWN and not path.endswith(".index.json"):  # which is sound only with its shards
            findings.sound.append(mark)
    if empty:
        names = listed(sorted(empty), _LISTED)
        data.warnings.append(f"The data files {names} are empty." if empty[1:] else f"The data file {names} is empty.")


def _unreadable(path: str, error: OSError) -> Problem:
    return Problem(f"{path} cannot be read: {error.strerror}", "Make each file readable.")
