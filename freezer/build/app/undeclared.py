"""The files of which the recipe says nothing, and for which a run can show that the default is wrong."""

import os
import re
from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass, field
from pathlib import Path

from freezer.base.files import folders_of
from freezer.source.secrets import holds_token, secret_kind

_SEARCHED = re.compile(r".*\*.*(\.\w+)")  # "*.log"
_COMPUTED = re.compile(r"(?:.*[*{%].*)?(\.\w+)")  # also "{name}.log" and ".log"
_MOST_TRIED = 500_000_000  # bytes, since each is copied


@dataclass(frozen=True)
class Undeclared:
    """Files are by the path that they have in the bundle, or would have."""

    folder: Path = Path()  # the recipe's
    sources: Mapping[str, str] = field(default_factory=dict)  # of those that do not ship, although git sees them
    untracked: Mapping[str, str] = field(default_factory=dict)  # those that ship as package data, and git lacks
    searched: frozenset[str] = frozenset()  # a pattern in the code has their suffix
    hinted: frozenset[str] = frozenset()  # that, or a name that the code computes
    beside_code: frozenset[str] = frozenset()  # Python lists their folder, whether the app does or not

    @classmethod
    def of(
        cls,
        folder: Path,
        sources: Mapping[str, str],
        quoted: Collection[str],
        code_folders: Collection[str],
        untracked: Mapping[str, str] = {},
    ) -> "Undeclared":
        def with_suffix_in(word: re.Pattern[str]) -> frozenset[str]:
            suffixes = {found[1] for found in map(word.fullmatch, quoted) if found} - {".py"}
            return frozenset(path for path in sources if os.path.splitext(path)[1] in suffixes)

        beside_code = frozenset(path for path in sources if _folder(path) in code_folders)
        return cls(folder, sources, untracked, with_suffix_in(_SEARCHED), with_suffix_in(_COMPUTED), beside_code)

    def among(self, missing: Set[str]) -> set[str]:
        """Those that a run looked for in vain, or whose folder it did."""
        folders = tuple(f"{folder}/" for folder in missing & folders_of(self.sources))
        return {path for path in self.sources if path in missing or path.startswith(folders)}

    def in_listed(self, folders: Set[str]) -> set[str]:
        """Those that the app may have searched for, in a run that listed these folders."""
        direct = {path for path in self.sources if _folder(path) in folders}
        return direct - (self.beside_code - self.hinted) | self.searched

    def to_try(self, paths: Collection[str]) -> dict[str, Path]:
        """The smallest first. A secret stays behind whatever the app does without it."""
        sizes = {path: os.path.getsize(source) for path in paths if os.access(source := self.sources[path], os.R_OK)}
        chosen, total = {}, 0
        for path in sorted(sizes, key=sizes.__getitem__):
            source, total = self.sources[path], total + sizes[path]
            if total <= _MOST_TRIED and not secret_kind(source) and not holds_token(source):
                chosen[path] = Path(source)
        return chosen

    def as_written(self, path: str) -> str:
        """In the recipe."""
        return Path(os.path.relpath(self.sources.get(path) or self.untracked[path], self.folder)).as_posix()


def _folder(path: str) -> str:
    return path.rpartition("/")[0]
