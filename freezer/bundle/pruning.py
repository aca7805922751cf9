"""Applies the rules of pruning.toml."""

import fnmatch
import re
from dataclasses import dataclass
from pathlib import Path

import tomli


@dataclass(frozen=True)
class Rule:
    reason: str
    distribution: str
    paths: tuple[str, ...]
    unless: str | None = None


def load_rules(*, keep_headers: bool) -> list[Rule]:
    tables = tomli.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))["rule"]
    rules = [Rule(**(table | {"paths": tuple(table["paths"])})) for table in tables]
    return [rule for rule in rules if not (keep_headers and rule.unless == "keep-headers")]


def reasons_to_prune(rules: list[Rule], places: list[str]) -> dict[str, str]:
    reasons: dict[str, str] = {}
    for rule in rules:
        pattern = re.compile("|".join(map(fnmatch.translate, rule.paths)))
        reasons.update(dict.fromkeys(filter(pattern.match, places), rule.reason))
    return reasons
