"""The tracked files that do not ship, although the recipe does not exclude them. A run shows if the app misses one."""

import os
import re
from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass, field
from pathlib import Path

from freezer.base.files import folders_of

_SEARCHED = re.compile(r".*\*.*(\.\w+)")  # "*.log"
_COMPUTED = re.compile(r"(?:.*[*{%].*)?(\.\w+)")  # also "{name}.log" and ".log"


@dataclass(frozen=True)
class LeftBehind:
    """Files are by the path that they would have in the bundle."""

    folder: Path = Path()  # the recipe's
    sources: Mapping[str, str] = field(default_factory=dict)
    searched: frozenset[str] = frozenset()  # a pattern in the code has their suffix
    hinted: frozenset[str] = frozenset()  # that, or a name that the code computes
    beside_code: frozenset[str] = frozenset()  # Python lists their folder, whether the app does or not

    @classmethod
    def of(
        cls, folder: Path, sources: Mapping[str, str], quoted: Collection[str], code_folders: Collection[str]
    ) -> "LeftBehind":
        def with_suffix_in(word: re.Pattern[str]) -> frozenset[str]:
            suffixes = {found[1] for found in map(word.fullmatch, quoted) if found} - {".py"}
            return frozenset(path for path in sources if os.path.splitext(path)[1] in suffixes)

        beside_code = frozenset(path for path in sources if _folder(path) in code_folders)
        return cls(folder, sources, with_suffix_in(_SEARCHED), with_suffix_in(_COMPUTED), beside_code)

    def among(self, missing: Set[str]) -> set[str]:
        """Those that a run looked for in vain, or whose folder it did."""
        folders = tuple(f"{folder}/" for folder in missing & folders_of(self.sources))
        return {path for path in self.sources if path in missing or path.startswith(folders)}

    def in_listed(self, folders: Set[str]) -> set[str]:
        """Those that the app may have searched for, in a run that listed these folders."""
        direct = {path for path in self.sources if _folder(path) in folders}
        return direct - (self.beside_code - self.hinted) | self.searched

    def as_written(self, path: str) -> str:
        """In the recipe."""
        return Path(os.path.relpath(self.sources[path], self.folder)).as_posix()


def _folder(path: str) -> str:
    return path.rpartition("/")[0]
