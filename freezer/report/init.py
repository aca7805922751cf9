"""A first recipe, with what was dropped on the way and what is left to check."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING

from freezer.report.model import Report
from freezer.report.text import Line, short_path

if TYPE_CHECKING:
    from freezer.workflows.init import InitResult


def init_report(result: InitResult) -> Report:
    lines: list[Line] = [[f"  {line}".rstrip()] for line in result.text.split("\n")]
    if result.dropped:
        lines += [[("Dropped from the command", "bold")]]
        lines += [["  ", (each.flag, "yellow"), f": {each.why}"] for each in result.dropped]
        lines += [[]]
    if result.notes:
        lines += [[("To check", "bold")]]
        lines += [[f"  {note}"] for note in result.notes]
        lines += [[]]
    path = short_path(result.path)
    lines.append(["Wrote ", (path, "bold"), f". Next: freezer build {path}"])
    fields = {"recipe": str(result.path), "dropped": list(map(asdict, result.dropped)), "notes": result.notes}
    return Report(0, fields, lines)
