"""The verdicts of smoke cases."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from freezer.report.bisection import bisection_fields, bisection_lines
from freezer.report.crashes import crash_fields, crash_lines
from freezer.report.model import CHECK_FAILED, Report
from freezer.report.text import Line, Span, counted, duration, labelled, output_tail
from freezer.smoke.result import CaseResult, SmokeResult

_OUTPUT_LINES = 15
_UNFROZEN = {
    "passed": "passes, so the freezing has a part in this",
    "failed": "fails in another way, without a crash",
    "crashed": "crashes too, so the freezing is not the cause",
    "hung": "hangs too, so the freezing is not the cause",
}


def smoke_report(result: SmokeResult) -> Report:
    lines: list[Line] = [*cases_lines(result.cases), [], [("Smoke test: ", "bold"), verdict(result.cases)]]
    return Report(0 if result.ok else CHECK_FAILED, cases_fields(result.cases), lines)


def bisect_report(result: SmokeResult, *, any_failure: bool = False) -> Report:
    crashed = [case for case in result.cases if case.crash or (any_failure and case.outcome == "failed")]
    isolated = sum(bool(case.culprits) for case in crashed)
    ending = f"{isolated} of {len(crashed)} isolated" if crashed else "no case crashed or hung"
    if not crashed and not result.ok:
        ending += "; for another failure, give a recipe with --good and --bad locks"
    lines: list[Line] = [*cases_lines(result.cases), [], [("Bisection: ", "bold"), ending]]
    return Report(0 if result.ok else CHECK_FAILED, cases_fields(result.cases), lines)


def _case_fields(case: CaseResult) -> dict[str, Any]:
    return vars(case) | {
        "seconds": round(case.seconds, 3),
        "crash": case.crash and crash_fields(case.crash),
        "bisection": case.bisection and bisection_fields(case.bisection),
    }


def cases_fields(cases: Sequence[CaseResult]) -> dict[str, Any]:
    fields: dict[str, Any] = {"cases": [_case_fields(case) for case in cases]}
    if failure := next((case for case in cases if case.outcome != "passed"), None):
        fields["error"] = {
            "cause": failure.cause or f"The case {failure.name!r} of {failure.bundle} {failure.outcome}.",
            "fix": failure.fix or "Read the case's output, then run it again with `freezer smoke --case`.",
        }
    return fields


def verdict(cases: Sequence[CaseResult]) -> Span:
    outcomes = Counter(case.outcome for case in cases)
    text = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
    return text, "bold green" if set(outcomes) == {"passed"} else "bold red"


def cases_lines(cases: Sequence[CaseResult]) -> list[Line]:
    lines: list[Line] = []
    gap = True
    for case in cases:
        passed = case.outcome == "passed"
        if gap or not passed:
            lines.append([])
        runs = f", {case.runs} runs" if case.runs > 1 else ""
        label = (f"{case.outcome.upper():<11} ", "bold green" if passed else "bold red")
        lines.append([label, (f"{case.bundle}: {case.name}", "bold"), (f"  {duration(case.seconds)}{runs}", "dim")])
        for note in case.notes:
            lines += labelled("note", note, "yellow")
        if not passed:
            lines += failure_lines(case)
        gap = not passed
    return lines


def unfrozen_remark(case: CaseResult) -> str:
    differs = case.unfrozen in ("crashed", "hung") and case.unfrozen != case.outcome
    return f"{case.unfrozen} instead" if differs else _UNFROZEN[str(case.unfrozen)]


def failure_lines(case: CaseResult) -> list[Line]:
    lines = output_tail("stdout", case.stdout, _OUTPUT_LINES) + output_tail("stderr", case.stderr, _OUTPUT_LINES)
    if case.crash:
        lines += crash_lines(case.crash)
    if case.culprits:
        effort = f" (found in {counted(case.bisect_runs, 'run')})" if case.bisect_runs else ""
        lines += labelled(
            "culprits" if len(case.culprits) > 1 else "culprit", ", ".join(case.culprits) + effort, "bold"
        )
    if case.bisection:
        lines += bisection_lines(case.bisection)
    if case.unfrozen:
        lines += labelled("unfrozen", unfrozen_remark(case))
    if case.cause:
        lines += labelled("cause", case.cause, "bold red")
    if case.fix:
        lines += labelled("fix", case.fix, "bold green")
    return lines
