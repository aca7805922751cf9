"""What a bisection asks of a trial, and what it finds."""

from dataclasses import dataclass
from typing import Literal

DEFAULT_BUDGET = 600  # seconds

Verdict = Literal["same crash", "no crash", "cannot tell"]
Strategy = Literal["innermost", "replay", "lazy", "stub", "bytecode"]


@dataclass(frozen=True)
class Change:
    """How a trial differs from the run that crashed."""

    imports: tuple[str, ...] | None = None  # imported in place of running the case
    lazy: frozenset[str] = frozenset()
    stubbed: frozenset[str] = frozenset()
    bytecode: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Observation:
    verdict: Verdict
    executed: frozenset[str] = frozenset()  # the modules whose code ran


@dataclass(frozen=True)
class Trial:
    strategy: Strategy
    modules: tuple[str, ...]  # the suspects that were left as they are
    left_out: int  # how many were not imported, lazy, stubbed or run as bytecode
    verdict: Verdict
    seconds: float


@dataclass(frozen=True)
class Bisection:
    culprits: tuple[str, ...]  # in import order; empty when nothing was isolated
    strategy: Strategy | None  # the one that found them
    summary: str
    suspects: int
    ruled_out: tuple[str, ...]  # the crash happened although these never ran
    trials: tuple[Trial, ...]
    crash_rate: float | None = None  # of a flaky crash
    confidence: float | None = None  # at that rate, that each culprit is needed
    recipe_line: str | None = None
    modules: tuple[str, ...] = ()  # the suspects, in import order
    compiled: tuple[str, ...] = ()  # the suspects of the "bytecode" trials
