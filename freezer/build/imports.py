"""What the steps of a build note for the runtime's importer."""

from dataclasses import dataclass, field


@dataclass
class Imports:
    """How the modules of a part, or of a whole plan, are found. Paths are the bundle's."""

    packs: list[tuple[str, bool]] = field(default_factory=list)  # and whether their sources ship. The first one wins
    checksums: dict[str, int] = field(default_factory=dict)  # of the app's sources that ship
    compiled: dict[str, dict[str, str]] = field(default_factory=dict)  # by library: each module's path
    used_globals: dict[str, dict[str, list[str]]] = field(default_factory=dict)  # see runtime/adapters/pickling.py
    on_import: dict[str, dict[str, str]] = field(default_factory=dict)  # by module: variables to set to a path
    left_out: dict[str, tuple[str, bool]] = field(default_factory=dict)  # by module: why, and whether it is optional
    left_out_names: dict[str, tuple[str, str]] = field(default_factory=dict)  # by package: its names, and why
    left_out_files: dict[str, str] = field(default_factory=dict)  # by file or folder: why
    at_start: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by command: what its entry imports

    def __or__(self, later: "Imports") -> "Imports":
        """The later one wins."""
        tables = {name: table | vars(later)[name] for name, table in vars(self).items() if name != "packs"}
        return Imports([*later.packs, *self.packs], **tables)
