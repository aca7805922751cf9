"""The wheel of `[environment] project`, as a part of the app."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from freezer.base.modules import module_name
from freezer.python.app_project import BuiltProject
from freezer.source.tree import SourceTree

IMPORTABLE = (".py", ".so", ".pyd")


@dataclass(frozen=True)
class OwnWheel:
    """Empty for an app that is not built."""

    files: dict[str, Path] = field(default_factory=dict)  # by their path below site-packages, less the metadata
    homes: dict[str, Path] = field(default_factory=dict)  # as in BuiltProject
    site_packages: Path = Path()

    @classmethod
    def of(cls, own: BuiltProject | None) -> "OwnWheel":
        if own is None:
            return cls()
        inside = (file for file in own.files if not file.path.startswith("../") and ".dist-info/" not in file.path)
        return cls({file.path: own.original_of(file) for file in inside}, own.homes, own.site_packages)

    @property
    def provided(self) -> set[str]:
        """Its top-level modules."""
        return {module_name(path).partition(".")[0] for path in self.files if path.endswith(IMPORTABLE)}

    @property
    def is_native(self) -> bool:
        return any(path.endswith((".so", ".pyd")) for path in self.files)

    def sources_in(self, tree: SourceTree, roots: Collection[Path]) -> list[str]:
        """The packages and modules of the checkout that the wheel stands for."""
        places = {home / top for top, home in self.homes.items()}
        places |= {root / f"{top}{suffix}" for root in roots for top in self.provided for suffix in ("", ".py")}
        return [name for place in places if place.exists() and (name := tree.name_of(place))]

    def home_of(self, path: str) -> Path | None:
        """What only the build makes, such as a top-level extension, goes with the rest if that has one home."""
        homes = set(self.homes.values())
        common = homes.pop() if len(homes) == 1 and not path.endswith(".pth") else None
        return self.homes.get(path.partition("/")[0], common)

    def names_in(self, tree: SourceTree) -> dict[str, str]:
        """The name that each file has in the checkout, or would have there."""
        names = {path: tree.name_of(home / path) for path in self.files if (home := self.home_of(path))}
        return {path: name for path, name in names.items() if name}

    def paths_of(self, names: Collection[str], tree: SourceTree) -> Iterator[tuple[str, str]]:
        """The path that each of the checkout's files in the wheel's packages would have in it, and the file's name."""
        for top, home in self.homes.items():
            if package := tree.name_of(home / top):
                yield from ((top + name[len(package) :], name) for name in names if name.startswith(f"{package}/"))
