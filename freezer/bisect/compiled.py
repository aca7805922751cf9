"""The search for modules that go wrong only when Nuitka has compiled them."""

import json
from collections.abc import Sequence

from freezer.bisect.model import Change
from freezer.bisect.repeats import Repeater
from freezer.bisect.search import Search


def find_miscompiled(repeater: Repeater[Change], compiled: Sequence[str]) -> tuple[str, ...]:
    """Empty when running them all from their bytecode does not help."""
    if not compiled or repeater.verdict(Change(bytecode=frozenset(compiled))) != "no crash":
        return ()
    culprits: tuple[str, ...] = ()
    cured: frozenset[str] = frozenset()
    repeater.reproduce(Change())
    # Several modules may each go wrong, and the recipe line has to cure all of them.
    while not culprits or repeater.firm_verdict(Change(bytecode=cured), at_least=1) == "same crash":
        found = _search(repeater, compiled, cured)
        if not found:
            return ()
        culprits += found
        cured = frozenset(name for name in compiled if any(f"{name}.".startswith(f"{c}.") for c in culprits))
    repeater.reproduce_again(Change())
    return culprits


def _search(repeater: Repeater[Change], compiled: Sequence[str], cured: frozenset[str]) -> tuple[str, ...]:
    search = Search(repeater, lambda left_out: Change(bytecode=left_out | cured))
    return search.isolate([[name for name in compiled if name not in cured]]).culprits


def recipe_line(culprits: Sequence[str]) -> str:
    return f"uncompiled = {json.dumps(culprits)}"
