"""What smoke runs found."""

from dataclasses import dataclass, replace
from typing import Literal

from freezer.base.errors import FreezerError
from freezer.crash.model import Crash
from freezer.manifest.model import Manifest
from freezer.sandbox.preflight import CannotTestHere
from freezer.smoke.bisection import Bisection

# "started" is what a check gets that shows only that the app starts: its real job was not run.
Outcome = Literal["passed", "started", "failed", "crashed", "hung", "untested"]


@dataclass(frozen=True)
class CaseResult:
    bundle: str
    name: str
    outcome: Outcome
    seconds: float
    status: int | None = None  # the app's exit status; None when it did not exit by itself
    crash: Crash | None = None
    culprits: tuple[str, ...] = ()
    bisect_runs: int = 0
    cause: str | None = None
    fix: str | None = None
    stdout: str = ""  # the end of each stream
    stderr: str = ""
    notes: tuple[str, ...] = ()
    runs: int = 1
    bisection: Bisection | None = None
    unfrozen: Outcome | None = None  # after a crash or hang: how the case ends when run from its sources
    emulator: Literal["wine", "qemu"] | None = None
    cure: str | None = None  # recipe lines, as TOML, with which a trial passed
    isolated: bool = False  # the run saw only the bundle and the base system
    borrowed: tuple[str, ...] | None = None  # what it took from this machine beyond those; None when not traced
    needs_system: bool = False  # it failed in isolation, and passed with what `borrowed` lists
    needs_bundle_folder: bool = False  # it passed there, and failed when started in another folder
    needs_decision: bool = False  # the recipe has to say whether a file that it uses ships
    loaded_helpers: tuple[str, ...] = ()  # those of the manifest's `glibc_helpers` that the run may have loaded

    @property
    def ok(self) -> bool:
        return self.outcome in ("passed", "started")

    @property
    def went_wrong(self) -> bool:
        """An untested case has not passed, but says nothing against the bundle."""
        return not self.ok and self.outcome != "untested"

    def noted(self, *notes: str) -> "CaseResult":
        return replace(self, notes=(*self.notes, *notes))


def not_run(bundle: str, case: str, why: FreezerError) -> CaseResult:
    outcome: Outcome = "untested" if isinstance(why, CannotTestHere) else "failed"
    return CaseResult(bundle, case, outcome, 0, cause=why.cause, fix=why.fix, runs=0)


@dataclass(frozen=True)
class SmokeResult:
    cases: tuple[CaseResult, ...]
    manifests: tuple[Manifest, ...] = ()  # of the bundles that were tested

    @property
    def ok(self) -> bool:
        return all(case.ok for case in self.cases)

    @property
    def ran_job(self) -> bool:
        """Whether a case has done more than start the app."""
        return any(case.outcome == "passed" for case in self.cases)
