"""Turns single runs into verdicts that hold for a flaky crash too.

A crash is a fact, but a clean run proves something only at a known crash rate. The crash is taken to be
deterministic, at one run for each verdict, until some trial has both crashed and run clean.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from freezer.bisect.model import Verdict

CONFIDENCE = 0.99
_MISS_WHILE_SEARCHING = 0.03  # the confirmation catches these
_MISS_WHILE_CONFIRMING = (1 - CONFIDENCE) / 10  # with a margin, since the rate is an estimate
_CRASHES_FOR_A_RATE = 5
_MOST_RUNS_TO_REPRODUCE = 40
_MOST_RUNS_OF_COSTLY = 2
_MOST_UNCLEAR_RUNS = 2
_RUNS_FOR_A_DOUBT = 4
_ASSUMED_CLEAN_RUNS = 3  # a lucky streak must not make a clean run look conclusive

_Setup = TypeVar("_Setup", bound=Hashable)


class Inconsistent(Exception):
    """An earlier verdict was wrong. The search has to start again; the runs made so far still count."""


class NotReproduced(Exception):
    """A setup that should crash did not."""


def runs_to_see(rate: float, miss: float = 1 - CONFIDENCE) -> int:
    """After so many clean runs, a crash of this rate has been missed with a chance of at most `miss`."""
    return 1 if rate >= 1 else math.ceil(math.log(miss) / math.log(1 - rate))


class Repeater(Generic[_Setup]):
    """`costly` is for hangs, where each reproduction takes a whole timeout."""

    def __init__(self, run: Callable[[_Setup], Verdict], *, costly: bool = False) -> None:
        self._run, self._costly = run, costly
        self._seen: defaultdict[_Setup, Counter[Verdict]] = defaultdict(Counter)
        self._crashes = self._misses = self._doubts = 0

    @property
    def rate(self) -> float:
        """Among the runs of setups that have crashed."""
        return self._rate(assumed_clean=0)

    def _rate(self, assumed_clean: int) -> float:
        return self._crashes / (self._crashes + self._misses + assumed_clean) if self._misses else 1.0

    def _clean_runs(self, miss: float) -> int:
        return runs_to_see(self._rate(_ASSUMED_CLEAN_RUNS), miss) + self._doubts * _RUNS_FOR_A_DOUBT

    def verdict(self, setup: _Setup) -> Verdict:
        return self._settle(setup, self._clean_runs(_MISS_WHILE_SEARCHING))

    def firm_verdict(self, setup: _Setup, at_least: int) -> Verdict:
        return self._settle(setup, max(at_least, self._clean_runs(_MISS_WHILE_CONFIRMING)))

    def doubt(self) -> None:
        """Ask for more clean runs from now on."""
        self._doubts += 1

    def reproduce(self, setup: _Setup) -> None:
        """Make sure that the setup has crashed."""
        if not self._seen[setup]["same crash"]:
            self._crash(setup)

    def reproduce_again(self, setup: _Setup, times: int = 1) -> None:
        """Fresh crashes, which would expose a flaky crash that has passed for deterministic."""
        self.reproduce(setup)
        for _ in range(0 if self._costly else times if self.rate == 1 else 1):
            self._crash(setup)

    def _settle(self, setup: _Setup, clean_runs: int) -> Verdict:
        seen = self._seen[setup]
        while not seen["same crash"]:
            if seen["no crash"] >= clean_runs:
                return "no crash"
            if seen["cannot tell"] > seen["no crash"] + (self.rate < 1):
                return "cannot tell"
            self._once(setup)
        return "same crash"

    def _crash(self, setup: _Setup) -> None:
        unclear = 0
        for _ in range(_MOST_RUNS_OF_COSTLY if self._costly else _MOST_RUNS_TO_REPRODUCE):
            verdict = self._once(setup)
            if verdict == "same crash":
                return
            unclear = unclear + 1 if verdict == "cannot tell" else 0
            if unclear == _MOST_UNCLEAR_RUNS:
                break
        raise NotReproduced

    def _once(self, setup: _Setup) -> Verdict:
        was_deterministic = self.rate == 1
        verdict = self._record(setup)
        if was_deterministic and self.rate < 1:
            for _ in range(0 if self._costly else _MOST_RUNS_TO_REPRODUCE):
                if self._seen[setup]["same crash"] >= _CRASHES_FOR_A_RATE:
                    break
                self._record(setup)
            raise Inconsistent
        return verdict

    def _record(self, setup: _Setup) -> Verdict:
        verdict, seen = self._run(setup), self._seen[setup]
        if verdict == "same crash":
            self._crashes += 1
            self._misses += 0 if seen["same crash"] else seen["no crash"]
        elif verdict == "no crash" and seen["same crash"]:
            self._misses += 1
        seen[verdict] += 1
        return verdict
