"""What `freezer ci` did or found."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING

from freezer.report.model import CHECK_FAILED, Report
from freezer.report.text import Line, labelled, short_path

if TYPE_CHECKING:
    from freezer.workflows.ci import CiResult

_FIX = "Run the same command without --check, and commit the workflow."


def ci_report(result: CiResult) -> Report:
    ok, path = result.state in ("written", "current"), short_path(result.workflow)
    fields = asdict(result) | {"workflow": str(result.workflow)}
    lines: list[Line] = [[(path, "bold"), " is ", (result.state, "green" if ok else "red")]]
    lines += [[(f"  {line}", {"+": "green", "-": "red"}.get(line[:1], "dim"))] for line in result.changes]
    for warning in result.warnings:
        lines += labelled("warning", warning, "yellow")
    if not ok:
        fields["error"] = {"cause": f"{path} is {result.state}.", "fix": _FIX}
        lines += labelled("fix", _FIX, "bold green")
    return Report(0 if ok else CHECK_FAILED, fields, lines)
