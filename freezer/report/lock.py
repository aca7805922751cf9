"""What a lock changed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from freezer.report.model import Report
from freezer.report.text import Line, counted, short_path

if TYPE_CHECKING:
    from freezer.workflows.lock import LockResult


def lock_report(result: LockResult) -> Report:
    lines: list[Line] = [[f"  {change}"] for change in result.changes]
    ending = f": {counted(len(result.changes), 'change')}" if result.changes else " is up to date"
    lines.append([(short_path(result.path), "bold"), ending])
    return Report(0, {"lock": str(result.path), "changes": result.changes}, lines)
