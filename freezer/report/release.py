"""What `freezer release` wrote."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING

from freezer.report.model import Report
from freezer.report.text import Line, labelled, short_path, size

if TYPE_CHECKING:
    from freezer.workflows.release import ReleaseResult


def release_report(result: ReleaseResult) -> Report:
    names = ", ".join(f"{bundle.name} {bundle.version}" for bundle in result.bundles)
    lines: list[Line] = [[("Released ", "bold green"), (names, "bold"), f" in {short_path(result.folder)}"]]
    lines += [[(f"  {size(file.size):>9} ", "dim"), file.name] for file in result.files]
    for bundle in result.bundles:
        lines += [[], *labelled("unpack", "\n".join(bundle.unpack))]
        for warning in bundle.warnings:
            lines += labelled("warning", warning, "yellow")
    warnings = [warning for bundle in result.bundles for warning in bundle.warnings]
    return Report(0, asdict(result) | {"folder": str(result.folder), "warnings": warnings}, lines)
