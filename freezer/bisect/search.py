"""The search for the smallest set of suspects that a failure needs. A suspect is any name that can be left out."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from freezer.bisect.repeats import Inconsistent, Repeater

_MOST_SPLITS = 8
_MOST_ATTEMPTS = 5
# For each culprit, by their number. A pair is what an unnoticed flaky crash most often looks like.
_CLEAN_RUNS = {1: 1, 2: 4}

_Setup = TypeVar("_Setup", bound=Hashable)
_Answer = TypeVar("_Answer")


@dataclass(frozen=True)
class Isolation:
    culprits: tuple[str, ...]  # empty when the failure needs none of the suspects
    left_out: frozenset[str]  # it fails without all of these
    undecided: tuple[str, ...]  # leaving these out gave no verdict


def until_consistent(repeater: Repeater[_Setup], attempt: Callable[[], _Answer]) -> _Answer:
    """Start again, with more repeats, whenever a run contradicts an earlier verdict."""
    for _ in range(_MOST_ATTEMPTS - 1):
        known_flaky = repeater.rate < 1
        try:
            return attempt()
        except Inconsistent:
            if known_flaky or repeater.rate == 1:
                repeater.doubt()
    return attempt()


class Search(Generic[_Setup]):
    """`without` makes the setup that leaves some suspects out.

    `carriers` has, for a suspect, those without which it would be absent too, such as the modules that import it.
    They stay in whenever it does, and are not blamed for it.
    """

    def __init__(
        self,
        repeater: Repeater[_Setup],
        without: Callable[[frozenset[str]], _Setup],
        carriers: Mapping[str, frozenset[str]] | None = None,
    ) -> None:
        self._repeater, self._without, self._carriers = repeater, without, carriers or {}
        self._tried: set[str] = set()
        self._needed: list[str] = []

    def isolate(self, groups: Iterable[Sequence[str]]) -> Isolation:
        """Take the groups in turn, likeliest first. In a group, carriers come before what they carry."""
        queue = deque(groups)
        everyone = [name for group in queue for name in group]
        undecided: set[str] = set()
        splits = 0
        while queue:
            group = [name for name in queue.popleft() if name not in self._tried and name not in undecided]
            if not group:
                continue
            verdict = self._repeater.verdict(self._setup(group))
            if verdict == "cannot tell" and len(group) > 1:
                # With an answer in hand, only what it carries is worth many more runs.
                if splits < _MOST_SPLITS and (not self._needed or all(map(self._is_carried, group))):
                    splits += 1
                    queue.extendleft([group[len(group) // 2 :], group[: len(group) // 2]])
                else:
                    undecided.update(group)
                continue
            if verdict == "no crash":
                self._repeater.reproduce(self._setup())
                self._needed += self._minimise(group)
                queue.appendleft([name for name in everyone if self._is_carried(name)])
            if verdict != "cannot tell":  # one that the app cannot run without stays in
                self._tried.update(group)
        culprits = self._confirm()
        if self._needed and not culprits:
            undecided.update(self._needed)
        return Isolation(culprits, self._left_out(), tuple(name for name in everyone if name in undecided))

    def _is_carried(self, name: str) -> bool:
        return not self._carriers.get(name, frozenset()).isdisjoint(self._needed)

    def _left_out(self, group: Sequence[str] = (), kept: Sequence[str] = ()) -> frozenset[str]:
        staying = {*self._needed, *kept}
        staying.update(*(self._carriers.get(name, ()) for name in tuple(staying)))
        return frozenset(self._tried.union(group) - staying)

    def _setup(self, group: Sequence[str] = (), kept: Sequence[str] = ()) -> _Setup:
        return self._without(self._left_out(group, kept))

    def _minimise(self, group: list[str]) -> list[str]:
        """The shortest start of the group that fails ends in a culprit. Keep that one, and search what is before it."""
        found: list[str] = []

        def fails(length: int) -> bool:
            return self._repeater.verdict(self._setup(group, group[:length] + found)) == "same crash"

        enough = len(group)
        while True:
            too_few = 0
            while enough - too_few > 1:
                middle = (too_few + enough) // 2
                too_few, enough = (too_few, middle) if fails(middle) else (middle, enough)
            enough -= 1
            found.insert(0, group[enough])
            if not enough or fails(0):
                return found
            # A second culprit is rarer than a flaky crash, which would go on adding innocents.
            self._repeater.reproduce_again(self._setup(group, group[:enough] + found))
            rest = self._setup(group, group[:enough] + found[1:])
            if self._repeater.rate < 1 and self._repeater.firm_verdict(rest, at_least=1) == "same crash":
                del found[0]

    def _confirm(self) -> tuple[str, ...]:
        """Without any one culprit the failure must be gone, and the last run must fail."""
        carriers = frozenset[str]().union(*(self._carriers.get(name, ()) for name in self._needed))
        candidates = [name for name in self._needed if name not in carriers]
        culprits = []
        for name in candidates:
            setup = self._without(self._left_out() | {name})
            verdict = self._repeater.firm_verdict(setup, at_least=_CLEAN_RUNS.get(len(candidates), 1))
            if verdict == "same crash":
                raise Inconsistent
            if verdict == "no crash":
                culprits.append(name)
        if candidates:
            self._repeater.reproduce_again(self._setup(), times=2 if len(candidates) > 2 else 3)
        return tuple(culprits)
