"""The summary that closes a build."""

from __future__ import annotations

from typing import TYPE_CHECKING

from freezer.report.cases import cases_fields, cases_lines, verdict
from freezer.report.model import CHECK_FAILED, Report
from freezer.report.text import Line, duration, labelled, short_path, size

if TYPE_CHECKING:
    from freezer.workflows.build import BuildResult

_MOST_SOURCES = 20


def build_report(result: BuildResult) -> Report:
    fields = {
        "bundle": str(result.bundle),
        "backend": result.backend,
        "size": result.size,
        "data_size": result.data_size,
        "glibc": result.glibc,
        "runs_on": result.runs_on,
        "seconds": round(result.seconds, 3),
        "log": str(result.log),
        "sources": result.sources,
        "warnings": result.warnings,
        "smoked": result.smoked,
        **cases_fields(result.cases),
    }
    return Report(0 if result.ok else CHECK_FAILED, fields, [*cases_lines(result.cases), [], *_summary(result)])


def _summary(result: BuildResult) -> list[Line]:
    lines: list[Line] = [
        ["Built ", (short_path(result.bundle), "bold"), f" with {result.backend} in {duration(result.seconds)}"]
    ]
    lines += labelled(
        "size", size(result.size) + (f", of which {size(result.data_size)} is data" * bool(result.data_size))
    )
    if result.glibc:
        oldest = f" ({', '.join(result.runs_on)})" * bool(result.runs_on)
        lines += labelled("needs", f"glibc {result.glibc} or later{oldest}")
    if result.sources:
        hidden = len(result.sources) - _MOST_SOURCES
        more = f" and {hidden} more" if hidden > 0 else ""
        lines += labelled("source", f"ships for {', '.join(result.sources[:_MOST_SOURCES])}{more}")
    lines += labelled("log", short_path(result.log))
    lines.append([*labelled("smoke", "")[0], verdict(result.cases) if result.smoked else ("not run", "yellow")])
    if not result.ok:
        lines[-1].append("; the bundle stays there to be examined")
    return lines
