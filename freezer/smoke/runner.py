"""Runs commands, one after another, each in a fresh view of one folder."""

import contextlib
import errno
import functools
import os
import shutil
import socket
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ParamSpec

from freezer.base.errors import BuildError
from freezer.base.files import remove
from freezer.crash import supervise
from freezer.crash.model import CannotStart, EmulatorNotStarted, Launch, Run
from freezer.crash.probe import loopback_address
from freezer.manifest.model import Case
from freezer.sandbox import namespaces
from freezer.sandbox.base_system import base_system
from freezer.sandbox.environment import display_files, scrubbed_environment
from freezer.sandbox.layout import Layout
from freezer.sandbox.mirror import Mirror, Stamp, contents_of, copy_file, is_rewritten, stamp
from freezer.sandbox.mounts import ABSENT, HIDDEN, READ_ONLY, WRITABLE
from freezer.sandbox.preflight import CannotRun
from freezer.sandbox.scratch import emptied, scratch_folder
from freezer.sandbox.shared_files import ReadOnlyLinks
from freezer.sandbox.views import CopiedView, OverlayView, View
from freezer.smoke.verdict import FREE_THE_PORT, PORT_TAKEN
from freezer.target.unpacked_paths import unpack_folder

_FULL_DISK_BYTES = 1 << 20
_MAKE_ROOM = "Free some space there, or set TMPDIR to a folder on a disk with more room."
_Arguments = ParamSpec("_Arguments")


def _trying_again(run: Callable[_Arguments, Run]) -> Callable[_Arguments, Run]:
    @functools.wraps(run)
    def twice(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> Run:
        with contextlib.suppress(EmulatorNotStarted):
            return run(*arguments, **keywords)
        return run(*arguments, **keywords)

    return twice


class Sandbox:
    """With `in_place`, the view also covers the folder's own path, for programs that know that path.

    With `base_only`, a run sees no more of this machine than the base system, unless its case allows more.
    """

    def __init__(
        self,
        layout: Layout,
        cleanup: contextlib.ExitStack,
        *,
        hidden: Sequence[Path] = (),
        protected: Iterable[Path] = (),
        in_place: bool = False,
        base_only: bool = False,
        supervisor: Callable[[Launch], Run] = supervise,
    ) -> None:
        self._layout, self._hidden, self._in_place = layout, hidden, in_place
        self._supervisor = supervisor
        self._inputs: dict[str, Stamp] = {}
        self._copies: dict[Path, Mirror] = {}
        self._reached: dict[Path, set[Path]] = {}
        self._protected = {*protected, *display_files().values()}
        self._has_namespaces = True
        self._base = base_system() if base_only else None
        self.notes: tuple[str, ...] = ()
        with _disk_errors():
            self.scratch = cleanup.enter_context(scratch_folder(outside=layout.source))
            self._short = cleanup.enter_context(scratch_folder(outside=layout.source, short=True))
            self._links = cleanup.enter_context(ReadOnlyLinks())  # closed first, or the links could not be removed
            self._view = self._best_view(self.scratch / "view" / (layout.source.name or "root"))
        self.folder = layout.source if in_place and self._has_namespaces else self._view.path

    @property
    def given(self) -> list[Path]:
        """What the runs are meant to use."""
        linked = (path for source in self._layout.links.values() for path in self._reached_from(source))
        return [self.scratch, self._short, *self._protected, *linked]

    def isolates(self, case: Case) -> bool:
        return self._has_namespaces and self._base is not None and not case.allow_system

    def show(self, path: Path, *, writable: bool) -> Path:
        """Let the next run use some of the user's data without changing it, and say where it will be."""
        if self._has_namespaces and not writable:
            self._protected |= self._reached_from(path)
            return path
        with _disk_errors():
            if path not in self._copies:
                root = self.scratch / "external" / str(len(self._copies))
                share = None if writable else lambda _, *paths: self._links.link(*paths)
                self._copies[path] = Mirror(root, contents_of(path, path.name), share)
            self._copies[path].restore()
        return self._copies[path].root / path.name

    @_trying_again
    def run(
        self,
        command: Sequence[str],
        case: Case,
        *,
        inputs: Mapping[str, Path] | None,
        env: Mapping[str, str],
        timeout: float | None,
        symbols: Path | None = None,
        minidump: bool = False,
        trace_files: bool = False,
        elsewhere: Sequence[str] | None = None,
        windowed: bool = False,
        given: Sequence[Path] = (),
        withheld: frozenset[str] = frozenset(),
    ) -> Run:
        """The files that the result names last until the next run.

        With `elsewhere`, the app starts in another folder, which has the case's inputs and those paths of the view.
        """
        if case.server and not self._has_namespaces:
            _require_free_port(case.server.url)
        with _disk_errors():
            self._view.reset()
            cwd = self.folder if elsewhere is None else emptied(self.scratch / "elsewhere")
            self._place_inputs(inputs or {}, self._view.changes if elsewhere is None else cwd)
            self._link_into(cwd, elsewhere or ())
            self._place_given(given, self._view.changes if elsewhere is None else cwd)
            stdin = self.scratch / "stdin"
            stdin.write_bytes(case.stdin.encode())
            home, temporary = emptied(self.scratch / "home"), emptied(self._short / "tmp")
            launch = Launch(
                command=(*command, *case.args),
                cwd=cwd,
                env={**scrubbed_environment(case, home, temporary), **env},
                stdin=stdin,
                timeout=case.timeout if timeout is None else timeout,
                scratch=emptied(self.scratch / "supervisor"),
                bundle=self._layout.source,
                view=self.folder,
                setup=self._setup(self._view, self.isolates(case)) if self._has_namespaces else None,
                server=case.server,
                stays_up=case.stays_up,
                symbols=symbols,
                minidump=minidump,
                windowed=windowed,
                trace_files=(self.folder, unpack_folder(self.folder)) if trace_files else (),
                withheld=self._base.withheld if self._base and self.isolates(case) else withheld,
            )
            try:
                run = self._supervisor(launch)
            except CannotStart as error:
                raise CannotRun(error.cause.replace(f"{self.folder}{os.sep}", ""), error.fix) from error
        if (run.status or run.crash) and shutil.disk_usage(self.scratch).free < _FULL_DISK_BYTES:
            raise BuildError(f"The disk that holds {self.scratch.parent} filled up during the smoke run.", _MAKE_ROOM)
        return replace(run, notes=(*self.notes, *run.notes))

    def written(self, pattern: str) -> list[int]:
        """The sizes of the files that the last run wrote and that match the glob, or are in a folder that does."""
        if Path(pattern).anchor or ".." in Path(pattern).parts or not Path(pattern).parts:
            return []
        root = self._view.changes
        files = (file for match in root.glob(pattern) for file in (match.rglob("*") if match.is_dir() else [match]))
        names = {file.relative_to(root).as_posix(): file for file in files if file.is_file()}
        return [
            file.stat().st_size
            for name, file in names.items()
            if is_rewritten(file, self._inputs.get(name)) and self._view.was_written(name)
        ]

    def _best_view(self, path: Path) -> View:
        refusal = namespaces.refusal({"overlay": None, "mounts": [[READ_ONLY, *[str(self._short)] * 2]]}, self.scratch)
        if refusal:
            self._has_namespaces = False
            self.notes = (
                f"The run was not isolated ({refusal}): it could use the network, the sources and all else on this "
                "machine, and write to its copy of read-only data.",
            )
            return CopiedView(self._layout, path, self._links)
        try:
            overlay = OverlayView(self._layout, self.scratch, path)
            overlay.reset()
            refusal = namespaces.refusal(self._setup(overlay, base_only=False), self.scratch)
            if not refusal:
                return overlay
        except OSError as error:  # not every file system can hold the masks
            refusal = error.strerror
        self.notes = (f"The run used a copy in place of an overlay ({refusal}).",)
        return CopiedView(self._layout, path, self._links)

    def _setup(self, view: View, base_only: bool) -> dict[str, Any]:
        layout = self._layout
        protected = set(self._protected)
        if view.overlay:
            protected.update(*(self._reached_from(source) for source in layout.links.values()))
        mounts = self._base.mounts(self.scratch) if self._base and base_only else []
        mounts += [(HIDDEN, folder, folder) for folder in self._hidden if (ABSENT, folder, folder) not in mounts]
        mounts += [(READ_ONLY, path, path) for path in sorted(protected) if protected.isdisjoint(path.parents)]
        mounts += [(WRITABLE, folder, folder) for folder in (self.scratch, self._short)]
        mounts += [(READ_ONLY, view.path / name, view.path / name) for name in layout.read_only]
        # Only where it is needed: nothing can be renamed into, or onto, a mount.
        mounts += [
            (WRITABLE, view.path / name, view.path / name)
            for name in layout.writable
            if name in layout.added and any(name.startswith(f"{outer}/") for outer in layout.read_only)
        ]
        if self._in_place:
            mounts.append((WRITABLE, view.path, layout.source))
        return {"overlay": view.overlay, "mounts": [[kind, str(source), str(path)] for kind, source, path in mounts]}

    def _reached_from(self, path: Path) -> set[Path]:
        if path not in self._reached:
            self._reached[path] = namespaces.reached_from(path)
        return self._reached[path]

    def _place_inputs(self, inputs: Mapping[str, Path], folder: Path) -> None:
        self._inputs = {}
        contents: dict[str, Path | str | None] = {}
        for name, given in inputs.items():
            contents |= contents_of(given, name)
            if not given.exists():
                raise CannotRun(f"The case's input {name} is missing from the bundle.", "Build the bundle again.")
        for name, source in contents.items():
            # Linked data has the file already, and a folder of the same name would hide the rest of it.
            is_linked = folder == self._view.changes and any(map(Path(name).is_relative_to, self._layout.links))
            if source is not None and not is_linked:
                path = folder / name
                path.parent.mkdir(parents=True, exist_ok=True)
                remove(path)
                if isinstance(source, str):
                    path.symlink_to(source)
                else:
                    copy_file(source, path)
                self._inputs[name] = stamp(path.lstat())

    def _place_given(self, paths: Sequence[Path], folder: Path) -> None:
        """An absolute path is shown where it is. A relative one is copied, unless the view has that name itself."""
        for path in paths:
            if path.is_absolute():
                self._protected |= self._reached_from(path)
            elif not self._has(path.as_posix()) and not os.path.lexists(folder / path):
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (shutil.copytree if path.is_dir() else shutil.copy2)(path, folder / path)

    def _link_into(self, folder: Path, names: Sequence[str]) -> None:
        """For a name that the view lacks, such as an output's, only the folders that lead to it are made."""
        for name in names:
            path = folder / name
            if os.path.lexists(path) or any(_is_file_or_link(folder / each) for each in Path(name).parents):
                continue
            if self._has(Path(name).parent.as_posix()):
                path.parent.mkdir(parents=True, exist_ok=True)
            if self._has(name):
                try:
                    path.symlink_to(self.folder / name)
                except OSError:  # on Windows, that takes a privilege
                    (shutil.copytree if (self.folder / name).is_dir() else shutil.copyfile)(self.folder / name, path)

    def _has(self, name: str) -> bool:
        return name in self._layout.added or os.path.exists(self._layout.source / name)


def _is_file_or_link(path: Path) -> bool:
    return os.path.isfile(path) or os.path.islink(path)


def _require_free_port(url: str) -> None:
    try:
        socket.create_connection(loopback_address(url), timeout=1).close()
    except OSError:
        return
    raise CannotRun(PORT_TAKEN.format(url=url), FREE_THE_PORT)


@contextlib.contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"The smoke run cannot be prepared: {error.strerror or error}"
        cause += f" ({error.filename})." if error.filename else "."
        fix = "Check that the bundle can be read, and that the folder named by TMPDIR is writable."
        raise BuildError(cause, _MAKE_ROOM if error.errno in (errno.ENOSPC, errno.EDQUOT) else fix) from error
