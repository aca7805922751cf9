"""Runs a case any number of times, frozen or unfrozen, paying for the set-up once."""

import contextlib
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from freezer.base.progress import Progress
from freezer.build.private_cases import whole_case
from freezer.crash.model import Run
from freezer.crash.observation import inside
from freezer.manifest.model import MANIFEST_NAME, Case, Manifest
from freezer.runtime import protocol
from freezer.sandbox import namespaces
from freezer.sandbox.base_system import base_system
from freezer.sandbox.emulators import Emulator, emulator_for
from freezer.sandbox.environment import has_display
from freezer.sandbox.layout import Layout, bundle_layout
from freezer.sandbox.preflight import CannotRun, CannotTestHere, require_compatible, require_executable
from freezer.smoke import unpacking
from freezer.smoke.emulated import supervise_emulated
from freezer.smoke.minidumps import keep_minidump
from freezer.smoke.outside import Outside, described, outside_use
from freezer.smoke.result import CaseResult
from freezer.smoke.runner import Sandbox
from freezer.smoke.verdict import judge
from freezer.target.unpacked_paths import as_in_view

_Self = TypeVar("_Self", bound="Session")
_OFFSCREEN_PLUGIN = "/libqoffscreen.so"


class Session(ABC):
    """A context manager. The output files of a Run last until the next run, or the end of the `with` block."""

    _sandbox: Sandbox
    latest: Run

    def __init__(self, name: str) -> None:
        self.name = name

    def __enter__(self: _Self) -> _Self:
        with contextlib.ExitStack() as cleanup:
            self._sandbox = self._open(cleanup)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    @abstractmethod
    def _open(self, cleanup: contextlib.ExitStack) -> Sandbox: ...

    @abstractmethod
    def run(self, case: Case, *, timeout: float | None = None) -> Run:
        """Run the case once, in a fresh view."""

    def judge(self, case: Case, run: Run) -> CaseResult:
        """The verdict on the latest run."""
        return judge(self.name, case, run, self._sandbox.written)

    def check(self, case: Case) -> CaseResult:
        """Run the case `repeat` times, or until a run goes wrong."""
        seconds, runs = 0.0, 0
        notes: dict[str, None] = {}
        while True:
            result = self.judge(case, self.run(case))
            seconds, runs = seconds + result.seconds, runs + 1
            notes |= dict.fromkeys(result.notes)
            if result.cause and case.repeat > 1:
                result = replace(result, cause=f"{result.cause.removesuffix('.')} (run {runs} of {case.repeat}).")
            if result.cause or runs >= case.repeat:
                return replace(result, seconds=seconds, runs=runs, notes=tuple(notes))


class BundleSession(Session):
    """Runs a bundle. Entering it, and running a case, raise CannotRun or NoEmulator when that is hopeless."""

    def __init__(
        self,
        bundle: Path,
        manifest: Manifest,
        *,
        hide: Sequence[Path] = (),
        symbols: Path | None = None,
        given: Sequence[Path] = (),
    ) -> None:
        """`given` are the user's own paths, which every run finds under the same names and cannot change."""
        super().__init__(manifest.name)
        self.bundle, self.manifest = bundle.resolve(), manifest
        self._hide, self._symbols = hide, symbols.resolve() if symbols else None
        self._given = given
        self._whole = {case.name: whole_case(self.bundle, manifest, case) for case in manifest.cases}
        self.emulator: Emulator | None = None

    def prepare_emulator(self, progress: Progress, *, offline: bool = False) -> None:
        """Does nothing for a bundle of this machine's platform. Entering the session does this too, in silence."""
        if self.emulator is None and (emulator := emulator_for(self.manifest)):
            emulator.prepare(progress, offline=offline)
            self.emulator = emulator

    def whole(self, case: Case) -> Case:
        """One of the manifest's cases with what is kept out of the bundle. Ask for it before changing the case."""
        if case not in self.manifest.cases:
            return case
        if missing := self._whole[case.name].missing:
            raise CannotTestHere(
                f"The case cannot run here: {missing}.", "Supply that, or test the bundle where it was built."
            )
        return self._whole[case.name].case

    @property
    def runs_trials(self) -> bool:
        """A bundle of the first protocol runs its cases, and nothing else."""
        return self.manifest.protocol > 1

    @property
    def view(self) -> Path:
        """Where the app sees the bundle."""
        return self._sandbox.folder

    def _open(self, cleanup: contextlib.ExitStack) -> Sandbox:
        require_compatible(self.manifest)
        self.prepare_emulator(Progress())
        try:
            layout = bundle_layout(self.bundle, self.manifest)
        except OSError as error:
            raise CannotRun(f"{error.filename} cannot be read: {error.strerror}.", "Check its permissions.") from error
        hidden = namespaces.folders_to_hide(self.bundle, self._hide)
        if self.emulator is None:
            return Sandbox(layout, cleanup, hidden=hidden, base_only=True)
        supervisor = partial(supervise_emulated, self.emulator)
        return Sandbox(layout, cleanup, hidden=hidden, protected=self.emulator.host_paths, supervisor=supervisor)

    def run(
        self,
        case: Case,
        trial: Mapping[str, Any] | None = None,
        timeout: float | None = None,
        *,
        trace_files: bool = False,
        elsewhere: Sequence[str] | None = None,
        withheld: frozenset[str] = frozenset(),
        added: Mapping[str, Path] = {},
    ) -> Run:
        """Run the case once, in a fresh view; with a `trial` (see the runtime's protocol), through the interpreter.

        A trial's use of files is traced only on request, since that slows it. For `elsewhere`, see Sandbox.run,
        and for `withheld` Launch. The view has the `added` files too, by their paths in it.
        """
        case = self.whole(case)
        executable = self._executable(case)
        program = executable if trial is None else self.manifest.python
        require_executable(self.bundle, self.manifest, executable if self.manifest.packed else program)
        inputs = self._whole[case.name].inputs if case.files and case.name in self._whole else {}
        env = self._external_data(case)
        folder = self.view
        if self.manifest.packed:
            env |= unpacking.variables(self._sandbox)
            unpacked = unpacking.unpack_once(self._sandbox, self.manifest)
            folder = folder if trial is None else unpacked
        command = [str(folder / program)]
        if trial is not None:
            plan = self._sandbox.scratch / "trial.json"
            plan.write_text(json.dumps({**trial, "command": executable} if case.command else trial))
            command += [*protocol.TRIAL, str(plan)]
        with unpacking.adding(self._sandbox, added):
            run = self._sandbox.run(
                command,
                case,
                inputs={**added, **inputs},
                env=env,
                timeout=timeout,
                symbols=self._symbols,
                minidump=trial is None,
                trace_files=trace_files or trial is None,
                elsewhere=elsewhere,
                given=self._given,
                withheld=withheld,
                # A double-click cannot give the app any input.
                windowed=trial is None and executable in self.manifest.windowed and not case.stdin,
            )
        self.latest = replace(run, observed=replace(run.observed, own=self.in_bundle(run.observed.used)))
        return self.latest

    def judge(self, case: Case, run: Run) -> CaseResult:
        case = self.whole(case)
        result = judge(self.name, case, run, self._sandbox.written, self.view)
        outside, isolated = self.outside(run), self._sandbox.isolates(case)
        notes = (*result.notes, *self._notes_on_system(run, outside, isolated))
        result = replace(result, isolated=isolated, borrowed=outside.borrowed if outside else None, notes=notes)
        helpers = self.manifest.glibc_helpers
        loaded = self.in_bundle(run.observed.read | run.observed.executed) if run.observed.traced else helpers
        result = replace(result, loaded_helpers=tuple(path for path in helpers if path in loaded))
        if self.emulator:
            caveat = (self.emulator.caveat,) if result.went_wrong else ()
            result = replace(result, emulator=self.emulator.name, notes=(*notes, *caveat))
        return keep_minidump(result, self.bundle)

    def outside(self, run: Run) -> Outside | None:
        """None when the run's use of files was not traced."""
        return outside_use(run.observed, self._sandbox.given, base_system()) if run.observed.traced else None

    def in_bundle(self, paths: Iterable[str]) -> frozenset[str]:
        """Those of a run's paths that lead into the bundle, relative to it."""
        in_view = (as_in_view(path, self.view) for path in paths) if self.manifest.packed else paths
        return inside(self.view, in_view)

    def _notes_on_system(self, run: Run, outside: Outside | None, isolated: bool) -> Iterator[str]:
        if outside is None and not isolated:
            yield "This run could not be traced, so freezer cannot see whether the app uses files outside the bundle."
        if outside and outside.borrowed:
            yield f"The app took from this machine what customers may lack: {described(outside.borrowed)}."
        if outside and outside.withheld_code:
            yield f"The app looked for {described(outside.withheld_code)}, which this machine has and the bundle lacks."
        if not has_display() and any(name.endswith(_OFFSCREEN_PLUGIN) for name in run.observed.own):
            yield "There is no display, so Qt drew off screen. To test its X11 plugin too, run freezer under xvfb-run."

    def _executable(self, case: Case) -> str:
        commands, name = {self.name: self.manifest.executable, **self.manifest.commands}, case.command or self.name
        if name not in commands:
            raise CannotRun(f"The bundle has no command named {name!r}.", "Build the bundle again.")
        return commands[name]

    def _external_data(self, case: Case) -> dict[str, str]:
        variables = {}
        for data in self.manifest.data:
            if data.mode != "external" or data.env is None:
                continue
            value = case.env.get(data.env) or os.environ.get(data.env)
            if not value:
                raise CannotRun(
                    f"The data {data.target} is external, and {data.env} is not set.",
                    f"Set {data.env} to the data's path, before running freezer or in the case's env.",
                )
            if case.env.get(data.env) and not os.path.isabs(value):
                continue  # it is in the case's working directory, and so in the view
            if not os.path.exists(value):
                raise CannotRun(
                    f"{data.env} names {value}, which does not exist.", f"Set it to the data {data.target}."
                )
            variables[data.env] = str(self._sandbox.show(Path(value).resolve(), writable=data.writable))
        return variables


class UnfrozenSession(Session):
    """Runs `command`, followed by a case's arguments, in a disposable view of the user's project.

    Nothing is hidden, because the environment's Python may be anywhere. Name the entry relative to `folder`.
    `protect` lists data outside `folder` that must not change. A case's `files` are the project's own.
    """

    def __init__(
        self,
        command: Sequence[str | Path],
        folder: Path,
        *,
        env: Mapping[str, str] | None = None,
        protect: Sequence[Path] = (),
    ) -> None:
        super().__init__(folder.resolve().name)
        self._command = [os.fspath(part) for part in command]
        self._folder, self._env, self._protect = folder.resolve(), env or {}, protect

    def _open(self, cleanup: contextlib.ExitStack) -> Sandbox:
        folder = self._folder
        bundles = [*folder.glob(f"*/{MANIFEST_NAME}"), *folder.glob(f"*/*/{MANIFEST_NAME}")]
        omitted = [folder / ".git", *(manifest.parent for manifest in bundles)]
        environments = [marker.parent for marker in folder.glob("*/pyvenv.cfg")]
        reached = namespaces.reached_from(folder, skip=omitted + environments)
        reached.update(*(namespaces.reached_from(path.resolve()) for path in self._protect))
        layout = Layout(folder, frozenset(path.relative_to(folder).as_posix() for path in omitted))
        protected = [path for path in reached if not path.is_relative_to(folder)]
        return Sandbox(layout, cleanup, protected=protected, in_place=True)

    def run(self, case: Case, *, timeout: float | None = None, trace_files: bool = False) -> Run:
        env = {name: value for name, value in self._env.items() if name not in case.env}
        run = self._sandbox.run(self._command, case, inputs=None, env=env, timeout=timeout, trace_files=trace_files)
        self.latest = replace(run, observed=replace(run.observed, own=inside(self._sandbox.folder, run.observed.used)))
        return self.latest
