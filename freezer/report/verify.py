"""What `freezer verify` found."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from freezer.report.model import CHECK_FAILED, Report
from freezer.report.text import Line, counted, labelled, short_path, size

if TYPE_CHECKING:
    from freezer.verify.differences import Difference
    from freezer.workflows.verify import Verified

_MOST_FOR_A_REASON = 20


def verify_report(results: Sequence[Verified]) -> Report:
    status = 0 if all(result.ok for result in results) else CHECK_FAILED
    lines = [line for result in results for line in _lines(result)]
    return Report(status, {"bundles": [_fields(result) for result in results]}, lines)


def _fields(result: Verified) -> dict[str, Any]:
    return {
        "bundle": str(result.bundle),
        "ok": result.ok,
        **asdict(result.contents),
        "differences": None if result.differences is None else [asdict(each) for each in result.differences],
    }


def _lines(result: Verified) -> Iterator[Line]:
    contents, name = result.contents, (short_path(result.bundle), "bold")
    if contents.problems:
        yield [name, " ", ("does not match its manifest", "red"), f": {counted(len(contents.problems), 'problem')}"]
    else:
        yield [
            name,
            " ",
            ("matches its manifest", "green"),
            f": {counted(contents.files, 'file')}, {size(contents.size)}",
        ]
    for problem in contents.problems:
        yield [(f"  {problem.kind:<9} ", "red"), problem.path, (f" ({problem.detail})" * bool(problem.detail), "dim")]
    for target, why in contents.unchecked.items():
        yield from labelled("note", f"{target} {why}, so it was not checked")
    if result.differences:
        yield [name, " ", ("differs from a rebuild", "red"), f": {counted(len(result.differences), 'difference')}"]
        yield from _by_reason(result.differences)
    elif result.differences is not None:
        yield ["A rebuild from nothing ", ("gives the same manifest, hash for hash", "green")]


def _by_reason(differences: Sequence[Difference]) -> Iterator[Line]:
    groups: dict[tuple[str, str], list[Difference]] = {}
    for difference in differences:
        groups.setdefault((difference.reason, difference.detail), []).append(difference)
    for (reason, detail), group in groups.items():
        yield from labelled(reason, detail, "yellow")
        for difference in group[:_MOST_FOR_A_REASON]:
            yield [(f"    {difference.kind:<7} ", "dim"), difference.path]
        if len(group) > _MOST_FOR_A_REASON:
            yield from labelled("", f"and {len(group) - _MOST_FOR_A_REASON:,} more, which --json lists")
