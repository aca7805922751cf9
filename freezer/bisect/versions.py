"""The search for the version changes that a failure needs, among mixes of two locks that can be installed."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from freezer.bisect.model import Verdict
from freezer.bisect.repeats import Repeater
from freezer.bisect.search import Search, until_consistent

Mix = frozenset[str]  # the changes that are taken from the bad lock


@dataclass(frozen=True)
class Installed:
    version: str
    requires: Sequence[Requirement] = ()


Side = Mapping[str, Installed]  # what one lock installs, by name


def companions(changed: Collection[str], good: Side, bad: Side) -> dict[str, Mix]:
    """For each change, the smallest mix with it in which no Requires-Dist conflicts."""
    needs = {name: {name} for name in changed}
    for name in changed:
        for other in _unmet(name, bad, good).intersection(changed):
            needs[name].add(other)  # the new version cannot do with the other's old one
        for other in _unmet(name, good, bad).intersection(changed):
            needs[other].add(name)  # the old version cannot do with the other's new one
    for middle in changed:
        for reached in needs.values():
            if middle in reached:
                reached |= needs[middle]
    return {name: frozenset(reached) for name, reached in needs.items()}


def _unmet(name: str, own: Side, other: Side) -> set[str]:
    """A requirement that a package's own lock overrides is no conflict."""
    needs = own[name].requires if name in own else ()
    return {canonicalize_name(need.name) for need in needs if _meets(own, need) and not _meets(other, need)}


def _meets(side: Side, need: Requirement) -> bool:
    found = side.get(canonicalize_name(need.name))
    return found is not None and need.specifier.contains(found.version, prereleases=True)


def bisect_changes(needs: Mapping[str, Mix], try_mix: Callable[[Mix], Verdict], *, costly: bool) -> tuple[str, ...]:
    """`needs` comes from `companions`. Changes that need each other are one suspect, and are named together."""
    first_with: dict[Mix, str] = {}
    for name in sorted(needs, key=lambda name: (len(needs[name]), name)):
        first_with.setdefault(needs[name], name)
    suspect_of = {name: first_with[mix] for name, mix in needs.items()}
    carriers = {suspect: frozenset(map(suspect_of.__getitem__, mix)) - {suspect} for mix, suspect in first_with.items()}

    def without(left_out: frozenset[str]) -> Mix:
        return frozenset(name for name in needs if suspect_of[name] not in left_out)

    def try_if_installable(mix: Mix) -> Verdict:
        return try_mix(mix) if all(needs[name] <= mix for name in mix) else "cannot tell"

    repeater = Repeater(try_if_installable, costly=costly)
    found = until_consistent(repeater, lambda: Search(repeater, without, carriers).isolate([list(carriers)]))
    return tuple(sorted(name for name in needs if suspect_of[name] in found.culprits))
