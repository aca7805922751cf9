"""What the installer needs of a bundle's manifest, and the order in which packs hold its files.

Files form groups: the interpreter, each wheel, the app, each data target. A group's contents are joined in the order
of their paths, and its packs are that run of bytes, cut and compressed. So a pack holds no name, and can lead nowhere.
Installed programs rely on this order: a change to it needs a new format of the index.
"""

import hashlib
import json
import os
import sys
from typing import NamedTuple

from .errors import SetupError
from .files import parents

MANIFEST = "freezer-manifest.json"
SETUP_FOLDER = "_setup"  # in an installed folder: the setup program, and what it remembers
MANIFEST_GROUP = "manifest"
DEPENDENCIES = "dependencies"  # how the names of their groups start
JOURNALS = ("-wal", "-shm", "-journal")  # SQLite keeps these beside a database while it is open, and after a crash

_PRIVATE = "_internal/"
_CODE = (".py", ".pyc", ".pack", ".bin")  # what an edit changes; apart from the app's other files


class File(NamedTuple):
    size: int
    sha256: str
    executable: bool
    group: str


class Version:
    """One build of one version of an app."""

    def __init__(self, manifest: bytes) -> None:
        document = json.loads(manifest)
        self.itself = File(len(manifest), hashlib.sha256(manifest).hexdigest(), False, MANIFEST_GROUP)
        self.name: str = document["name"]
        self.version: str = document["version"]
        self.platform: str = document["platform"]
        self.variant: str | None = document.get("variant")
        self.programs: list[str] = [document["executable"], *document.get("commands", {}).values()]
        self.windowed: list[str] = document.get("windowed", [])
        self.files = {path: _file(path, entry, document.get("python")) for path, entry in document["files"].items()}
        self.folders: set[str] = set(document["folders"])
        self.targets: dict[str, bool] = {data["target"]: data["writable"] for data in document["data"]}  # writable?
        self.optional: set[str] = {data["target"] for data in document["data"] if data.get("optional")}
        for path in (*self.files, *self.folders, *self.targets, *self.programs):
            _require_inside(path)

    @classmethod
    def empty(cls, name: str) -> "Version":
        """For a folder whose manifest is gone."""
        fields = {"name": name, "version": "", "platform": "", "executable": name, "files": {}, "folders": []}
        return cls(json.dumps({**fields, "data": []}).encode())

    def is_program(self, path: str) -> bool:
        """Whether it is one of the files that nobody changes on purpose."""
        return path.startswith(_PRIVATE) or path in self.programs

    def taskbar_id(self, program: str) -> str | None:
        """What a windowed program calls itself on Windows: see runtime/protocol.py."""
        name = f"{self.name}.{program.removesuffix('.exe')}".replace(" ", "-")[-128:]
        return name if program in self.windowed else None

    def target_of(self, path: str) -> str | None:
        """Data targets nest, and the innermost counts."""
        return next((each for each in (path, *parents(path)) if each in self.targets), None)

    def is_writable(self, path: str) -> bool:
        return self.targets.get(self.target_of(path) or "", False)

    def groups(self) -> dict[str, dict[str, File]]:
        """The files that each group's packs hold, in order. Contents that repeat are there once."""
        groups: dict[str, dict[str, File]] = {MANIFEST_GROUP: {MANIFEST: self.itself}}
        seen = set()
        for path, file in sorted(self.files.items()):
            if file.size and (file.group, file.sha256) not in seen:
                seen.add((file.group, file.sha256))
                groups.setdefault(file.group, {})[path] = file
        return groups


def database_of(path: str) -> str:
    """For a journal. Any other path is returned as it is."""
    return path.rpartition("-")[0] if path.endswith(JOURNALS) else path


def data_group(target: str) -> str:
    return f"data/{target}"


def _file(path: str, entry: dict[str, object], interpreter: str | None) -> File:
    size, sha256 = entry["size"], entry["sha256"]
    if not (isinstance(size, int) and size >= 0 and isinstance(sha256, str) and sha256.isalnum()):
        raise ValueError(f"the entry of {path}")
    kind, owner = entry["layer"], entry["owner"]
    if kind == "program" and owner == "python" and path != interpreter:  # on Windows, that holds the app's version
        kind = DEPENDENCIES
    elif kind == "program" and path.endswith(_CODE):
        kind = "code"
    return File(size, sha256, bool(entry.get("executable")), sys.intern(f"{kind}/{owner}"))


def _require_inside(path: str) -> None:
    names = path.split("/")
    has_more_parts = any(os.path.basename(name) != name for name in names)  # on Windows: a backslash, or a drive
    if has_more_parts or {"", ".", ".."} & set(names) or "\0" in path:
        raise SetupError(f"The release names {path!r}, which is outside the app's folder. Do not use it.")
    if names[0].lower() in (SETUP_FOLDER, MANIFEST):
        raise SetupError(f"The release names {path!r}, a name that the setup program needs for itself.")
