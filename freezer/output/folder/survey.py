"""Compares the bundle on disk with the planned one: what can stay, what must go, and what the app wrote."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

from freezer.base.files import folders_of, hash_file, is_within
from freezer.base.links import is_link, is_link_status
from freezer.build.plan import Plan, Planned
from freezer.cache.stamps import UNKNOWN, lasting_stamp, stamp
from freezer.installer.contents import JOURNALS, database_of
from freezer.manifest import Manifest
from freezer.manifest.model import INTERNAL, MANIFEST_NAME
from freezer.output.folder.previous import Previous, Shipped

_NOT_SHIPPED: Shipped = (-1, "", UNKNOWN, UNKNOWN)


def all_folders(files: Iterable[str], folders: Iterable[str]) -> set[str]:
    """All that hold `files`, and `folders`, with those above them. The top is ""."""
    return {""} | folders_of([*files, *(f"{folder}/" for folder in folders)])


class Survey:
    """All paths are relative to the bundle. No link in it is ever followed."""

    def __init__(self, bundle: Path, before: Previous, after: Manifest, plan: Plan, has_modes: bool) -> None:
        self._bundle, self._before, self._plan, self._has_modes = str(bundle), before, plan, has_modes
        self._writable = {item.target for item in after.data if item.writable}.union(before.writable)
        self._links = set(plan.links).union(before.links)
        self._old_folders = all_folders(before.shipped, before.folders)
        self._stamps: dict[str, int] = {}  # of the outgoing files, as they were found
        self._touched: set[str] = set()  # the writable targets in which the app has written
        self._journals: list[str] = []  # that the app left

        self.planned_folders = all_folders(plan.files, plan.folders)
        self.folders: set[str] = set()  # the planned ones that are there
        self.correct: dict[str, Shipped] = {}  # the planned files that are there
        self.written: set[str] = set()  # planned files of which the app's version stays
        self.outgoing: set[str] = set()  # only what a build wrote
        self.displaced: set[str] = set()  # what the app wrote, and cannot stay where it is
        self.abandoned: list[str] = []  # folders that are no longer planned, innermost first
        if bundle.exists():
            self._visit("")
            self._spare_touched_targets()

    @property
    def disturbs(self) -> bool:
        """Whether anything goes that a running app could need."""
        return bool(self.displaced or self.outgoing - {MANIFEST_NAME})

    def spare_what_was_written_since(self) -> None:
        """Staging can take minutes, in which the app may have run and changed a file that was about to go."""
        for path, before in self._stamps.items():
            if not os.path.lexists(self._path(path)):
                self.outgoing.remove(path)
            elif stamp(os.lstat(self._path(path))) != before:
                self.outgoing.remove(path)
                self._keep(path, is_folder=False)
        self._spare_touched_targets()

    def _spare_touched_targets(self) -> None:
        """Their files may belong together, as a database and its journal do."""
        for path in [path for path in self._stamps if any(is_within(path, target) for target in self._touched)]:
            if path in self._plan.files or not self._is_needed(path):
                del self._stamps[path]
                self.outgoing.discard(path)
                if path in self._plan.files:
                    self.written.add(path)
        # Beside a new database, the old one's journal would corrupt it.
        for journal in self._journals:
            if (database := database_of(journal)) in self.displaced or database in self._stamps:
                self._stamps.pop(database, None)
                self.outgoing.discard(database)
                self.displaced |= {database, journal}

    def _path(self, path: str) -> str:
        return f"{self._bundle}/{path}"

    def _visit(self, folder: str) -> bool:
        """Returns whether anything of the app's stays in it."""
        if folder in self.planned_folders:
            self.folders.add(folder)
        if not os.access(self._path(folder), os.R_OK | os.W_OK | os.X_OK):
            os.chmod(self._path(folder), 0o755)
        prefix = folder and f"{folder}/"
        return sum(self._examine(prefix + name) for name in os.listdir(self._path(folder))) > 0

    def _examine(self, path: str) -> bool:
        """Returns whether it stays and is the app's, or holds something that is."""
        try:
            status = os.lstat(f"{self._bundle}/{path}")
        except FileNotFoundError:
            return False  # a running app has just removed it
        planned = self._plan.files.get(path)
        if planned and self._is_correct(path, status, planned):
            return False
        is_folder = stat.S_ISDIR(status.st_mode) and not is_link_status(status)
        if is_folder and path in self.planned_folders:
            return self._visit(path)
        if path == MANIFEST_NAME or ("__pycache__" in path.split("/") and not self._may_change(path)):
            self.outgoing.add(path)
            return False
        if is_folder and path in self._old_folders and not self._visit(path):
            if self._is_needed(path):
                self.outgoing.add(path)
            else:
                self.abandoned.append(path)
            return False
        if not is_folder and self._is_as_shipped(path, status):
            self.outgoing.add(path)
            self._stamps[path] = stamp(status)
            return False
        return self._keep(path, is_folder=is_folder)

    def _keep(self, path: str, *, is_folder: bool) -> bool:
        """Decide on something that the app wrote. Returns whether it stays where it is."""
        self._touched.update(target for target in self._writable if is_within(database_of(path), target))
        if path.endswith(JOURNALS) and not self._may_change(path):
            self._journals.append(path)
        if path in self._plan.files and self._may_change(path) and not is_folder:
            self.written.add(path)
            return True
        # What lay in _internal/ would make cases pass that fail at a customer's.
        if self._is_needed(path) or is_within(path, INTERNAL):
            self.displaced.add(path)
            return False
        return True

    def _is_needed(self, path: str) -> bool:
        return path in self._plan.files or path in self.planned_folders or path in self._plan.links

    def _may_change(self, path: str) -> bool:
        return any(is_within(path, target) for target in self._writable)

    def _is_as_shipped(self, path: str, status: os.stat_result) -> bool:
        if path in self._links and is_link(self._path(path)):
            return True
        size, sha256, known, _ = self._before.shipped.get(path, _NOT_SHIPPED)
        if not stat.S_ISREG(status.st_mode) or status.st_size != size:
            return False
        return known == stamp(status) or hash_file(self._path(path)) == sha256

    def _is_correct(self, path: str, status: os.stat_result, planned: Planned) -> bool:
        """Notes it, if so. A file is read only if its stamp is not the one that the last build noted."""
        mode = stat.S_IFREG | (0o755 if planned.executable else 0o644)
        has_mode = status.st_mode == mode if self._has_modes else stat.S_ISREG(status.st_mode)
        if status.st_size != planned.size or not has_mode:
            return False
        _, shipped, known, known_source = record = self._before.shipped.get(path, _NOT_SHIPPED)
        is_same_source = planned.stamp == known_source != UNKNOWN
        expected = planned.sha256 or (shipped if is_same_source else hash_file(str(planned.source)))
        if known != stamp(status):
            known = lasting_stamp(status, status.st_mtime_ns)  # before the read, which may be long
            record = (planned.size, hash_file(self._path(path)), known, planned.stamp)
        elif planned.stamp != known_source:
            record = (planned.size, shipped, known, planned.stamp)
        if record[1] == expected:
            self.correct[path] = record
        return record[1] == expected
