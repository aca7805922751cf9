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
_MISS_WHILE_SEARCHING = 0.02  # the confirmation catches these
_MISS_WHILE_CONFIRMING = (1 - CONFIDENCE) / 2  # halved, since the rate is an estimate
_CRASHES_FOR_A_RATE = 5
_MOST_RUNS_TO_REPRODUCE = 40
_MOST_RUNS_OF_COSTLY = 2
_MOST_UNCLEAR_RUNS = 2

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
        self._doubts = 0

    @property
    def rate(self) -> float:
        crashing = [seen for seen in self._seen.values() if seen["same crash"]]
        crashes, clean = (sum(seen[verdict] for seen in crashing) for verdict in ("same crash", "no crash"))
        return crashes / (crashes + clean) if clean else 1.0

    def verdict(self, setup: _Setup) -> Verdict:
        return self._settle(setup, runs_to_see(self.rate, _MISS_WHILE_SEARCHING) + self._extra_runs)

    def firm_verdict(self, setup: _Setup, at_least: int) -> Verdict:
        return self._settle(setup, max(at_least, runs_to_see(self.rate, _MISS_WHILE_CONFIRMING)) + self._extra_runs)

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

    @property
    def _extra_runs(self) -> int:
        return self._doubts * runs_to_see(self.rate, 0.25)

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
        verdict = self._run(setup)
        seen = self._seen[setup]
        seen[verdict] += 1
        if was_deterministic and self.rate < 1:
            for _ in range(0 if self._costly else _MOST_RUNS_TO_REPRODUCE):
                if seen["same crash"] >= _CRASHES_FOR_A_RATE:
                    break
                seen[self._run(setup)] += 1
            raise Inconsistent
        return verdict
