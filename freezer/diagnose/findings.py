"""Applies the rules to a log."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from freezer.diagnose.facts import gather
from freezer.diagnose.log import NEARBY, Log
from freezer.diagnose.rules import Rule, load_rules
from freezer.diagnose.shipped import Shipped

_EXAMINED = 2000  # matches of a pattern; warnings may come first
_USED = 3


@dataclass(frozen=True)
class Finding:
    rule: Rule
    cause: str
    fix: str
    position: int
    vagueness: int  # the index of the rule's wording


def diagnose(text: str, shipped: Shipped | None = None) -> list[Finding]:
    """The root cause comes first: errors in the order of their appearance, then what only follows from them."""
    log = Log.of(text)
    found = [finding for rule in load_rules() for finding in _apply(rule, log, shipped)]
    standing = [finding for finding in found if not any(_hides(other, finding) for other in found)]
    findings: dict[tuple[str, str], Finding] = {}
    for finding in sorted(standing, key=lambda finding: (finding.rule.symptom, finding.position)):
        findings.setdefault((finding.rule.id, finding.fix), finding)
    return list(findings.values())


def _hides(one: Finding, other: Finding) -> bool:
    # A chain of exceptions repeats one error, and not every link names what it is about.
    is_vaguer = other.rule is one.rule and one.vagueness < other.vagueness == len(one.rule.wordings) - 1
    return (is_vaguer or other.rule.id in one.rule.hides) and abs(one.position - other.position) < NEARBY


def _apply(rule: Rule, log: Log, shipped: Shipped | None) -> Iterator[Finding]:
    for pattern in rule.patterns:
        matches = islice(pattern.finditer(log.flat), _EXAMINED)
        for match in islice((each for each in matches if rule.fatal or not log.is_warning(*each.span())), _USED):
            facts = gather(rule, match, log, shipped)
            for index, wording in enumerate(rule.wordings):
                if sentences := wording.filled(facts):
                    yield Finding(rule, *sentences, match.start(), index)
                    break
