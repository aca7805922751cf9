"""The tracked files that do not ship, although the recipe does not exclude them. A run shows if the app misses one."""

import os
import re
from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass, field

from freezer.base.files import folders_of

_COMPUTED = re.compile(r"(?:.*[*{%].*)?(\.\w+)")  # "*.log", "{name}.log" or ".log"


@dataclass(frozen=True)
class LeftBehind:
    """Files are by the path that they would have in the bundle."""

    sources: Mapping[str, str] = field(default_factory=dict)
    hinted: frozenset[str] = frozenset()  # the code searches for their suffix, or computes a name with it
    beside_code: frozenset[str] = frozenset()  # Python lists their folder, whether the app does or not

    @classmethod
    def of(cls, sources: Mapping[str, str], quoted: Collection[str], code_folders: Collection[str]) -> "LeftBehind":
        suffixes = {found[1] for word in quoted if (found := _COMPUTED.fullmatch(word))} - {".py"}
        return cls(
            sources,
            frozenset(path for path in sources if os.path.splitext(path)[1] in suffixes),
            frozenset(path for path in sources if _folder(path) in code_folders),
        )

    def among(self, missing: Set[str]) -> set[str]:
        """Those that a run looked for in vain, or whose folder it did."""
        folders = tuple(f"{folder}/" for folder in missing & folders_of(self.sources))
        return {path for path in self.sources if path in missing or path.startswith(folders)}

    def in_listed(self, folders: Set[str]) -> set[str]:
        """Those that the app may have searched for, in a run that listed these folders."""
        return {path for path in self.sources if _folder(path) in folders} - (self.beside_code - self.hinted)


def _folder(path: str) -> str:
    return path.rpartition("/")[0]
