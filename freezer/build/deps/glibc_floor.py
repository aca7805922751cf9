"""The oldest glibc that a planned bundle runs on, going by what its app can really load."""

import posixpath
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from freezer.build.plan import Plan
from freezer.target.linux import elf, glibc

_WHEEL_FILE = re.compile(r".*/site-packages/[^/]+\.dist-info/WHEEL")
_TAG = re.compile(r"^Tag: *\S+-(\S+)", re.MULTILINE)
_OLD_TAGS = re.compile(r"any|manylinux(1|2010|2014)_.*")


@dataclass(frozen=True)
class GlibcFloor:
    version: str | None
    helpers: dict[str, str]  # by bundle path: the newer version that it needs, which counts once a run loads it


def glibc_floor(
    plan: Plan,
    meant_for: str,
    limit: str | None,
    warn: Callable[[str], None] | None,
    loaded: Collection[str] | None = (),
) -> GlibcFloor:
    """`limit` is `[build] glibc`. `warn` is told of each package that needs more than `meant_for`.

    `loaded` are the helpers that a run did load. With None, each one counts.
    """
    helpers = set() if loaded is None else _helpers(plan, glibc.numbers(meant_for), loaded)
    certain = {path: described for path, described in plan.binaries.items() if path not in helpers}
    if warn:
        for warning in glibc.above(certain, meant_for):
            warn(warning)
    versions = {path: glibc.text(plan.binaries[path][1].glibc) for path in sorted(helpers)}
    return GlibcFloor(glibc.floor_of(certain, limit), versions)


def _helpers(plan: Plan, meant_for: list[int], loaded: Collection[str]) -> set[str]:
    """Files that need more than their wheel says that it needs, and that neither an import nor a link can load."""
    newer = {path: owner for path, (owner, binary) in plan.binaries.items() if binary.glibc > meant_for}
    promises = _promises(plan, set(newer.values())) if newer else {}
    helpers = {
        path
        for path, owner in newer.items()
        if owner in promises and plan.binaries[path][1].glibc > promises[owner] and not _is_extension(plan, path)
    }
    helpers -= set(loaded)
    while True:
        needed = {name for path, (_, binary) in plan.binaries.items() if path not in helpers for name in binary.needed}
        linked = {path for path in helpers if {posixpath.basename(path), plan.binaries[path][1].soname} & needed}
        if not linked:
            return helpers
        helpers -= linked


def _promises(plan: Plan, owners: Collection[str]) -> dict[str, list[int]]:
    """The oldest glibc that each wheel's tags name. One that is tagged for plain "linux" promises nothing."""
    promises = {}
    for path, file in plan.files.items():
        if file.owner in owners and _WHEEL_FILE.fullmatch(path) and isinstance(file.source, str):
            tags = _TAG.findall(Path(file.source).read_text(encoding="utf-8", errors="replace"))
            versions = [[2, int(minor)] for tag in tags for minor in re.findall(r"manylinux_2_(\d+)", tag)]
            versions += [[] for tag in tags if _OLD_TAGS.fullmatch(tag)]
            if versions:
                promises[file.owner] = min(versions)
    return promises


def _is_extension(plan: Plan, path: str) -> bool:
    with elf.opened(Path(str(plan.files[path].source))) as file:
        return file.data.find(b"\0PyInit_") >= 0 or file.data.find(b"\0PyModExport_") >= 0
