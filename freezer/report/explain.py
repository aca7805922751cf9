"""The causes found in a log."""

from collections.abc import Sequence

from freezer.diagnose import Finding
from freezer.report.model import Report
from freezer.report.text import Line, labelled


def explain_report(findings: Sequence[Finding]) -> Report:
    lines: list[Line] = [] if findings else [["This log shows no failure that freezer knows."]]
    for index, finding in enumerate(findings):
        lines += (
            [[], *labelled("also", finding.cause, "bold")] if index else labelled("cause", finding.cause, "bold red")
        )
        lines += labelled("fix", finding.fix, "bold green")
    fields = [{"cause": finding.cause, "fix": finding.fix, "rule": finding.rule.id} for finding in findings]
    return Report(0, {"findings": fields}, lines)
