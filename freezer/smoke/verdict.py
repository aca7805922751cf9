"""Turns what the supervisor saw into an outcome, a cause and a fix."""

import signal
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from freezer.crash.model import Crash, Run
from freezer.diagnose import Finding, Shipped, diagnose, excerpt
from freezer.manifest.model import Case, Server
from freezer.smoke import output
from freezer.smoke.output import quote
from freezer.smoke.relative import relative_crash, relative_text
from freezer.smoke.result import CaseResult, Outcome

_WINDOWS_ERRORS = 0xC0000000
_MORE_MEMORY = "Give the machine more memory, or make the case smaller."
_READ_STDERR = "Read the app's error output, then mend the app or its recipe."


class _Problem(NamedTuple):
    cause: str
    fix: str
    outcome: Outcome = "failed"
    last_words: str = ""  # of the app's error output


def judge(
    bundle: str, case: Case, run: Run, created: Callable[[str], bool], shipped: Shipped | None = None
) -> CaseResult:
    """`created` tells whether the run wrote a file that matches a glob."""

    def shown(text: str) -> str:
        return relative_text(text, shipped.view) if shipped else text

    stderr = shown(output.tail(run.stderr))
    if shipped and run.crash:
        run = replace(run, crash=relative_crash(run.crash, shipped.view))
    problem = (
        _crash(run.crash)
        or _hang(case, run)
        or (_reply(case.server, run, stderr) if case.server else _exit(case, run, stderr))
        or _output(case, run)
        or _files(case, created)
    )
    if problem:
        problem = _diagnosed(problem, run, shipped)
    crash = run.crash if problem and problem.outcome != "failed" else None
    return CaseResult(
        bundle=bundle,
        name=case.name,
        outcome=problem.outcome if problem else "passed",
        seconds=run.seconds,
        status=run.status,
        crash=crash,
        cause=problem.cause if problem else None,
        fix=shown(problem.fix) if problem else None,
        stdout=output.tail(run.stdout),
        stderr=stderr,
        notes=run.notes,
    )


def _diagnosed(problem: _Problem, run: Run, shipped: Shipped | None) -> _Problem:
    """Put the root cause first, if the rules know it, and what was seen after it."""
    findings = _findings(problem, run, shipped)
    seen = problem.cause.removesuffix(".")
    found = findings[0].cause if findings else ""
    found = relative_text(found, shipped.view) if shipped else found
    # An error that no rule knows stays in sight, since the app may have got over the one that was found.
    is_told = findings and (problem.last_words.rstrip(".") in found or diagnose(problem.last_words))
    if problem.last_words and not is_told:
        seen += f": {quote(problem.last_words)}"
    if not findings:
        return problem._replace(cause=f"{seen}.")
    cause = f"{found.removesuffix('.')} ({seen.replace('The ', 'the ', 1) if seen[:4] == 'The ' else seen})."
    return problem._replace(cause=cause, fix=findings[0].fix)


def _findings(problem: _Problem, run: Run, shipped: Shipped | None) -> list[Finding]:
    errors = _read(run.stderr)
    if problem.outcome == "failed":
        findings = diagnose(errors, shipped) or (diagnose(_read(run.stdout), shipped) if run.status else [])
        # When Windows cannot load a program, the status is all that it says.
        return findings or (diagnose(_ending(run)) if (run.status or 0) >= _WINDOWS_ERRORS else [])
    # The supervisor saw the crash itself, and only a message that ends a process can add to that.
    uncaught = diagnose(errors.partition("terminate called after")[2], shipped)
    findings = uncaught + [finding for finding in diagnose(errors, shipped) if finding.rule.fatal]
    return [finding for finding in findings if not finding.rule.symptom]


def _read(file: Path) -> str:
    with file.open("rb") as stream:
        return excerpt(stream)


def _crash(crash: Crash | None) -> _Problem | None:
    if crash is None or not (crash.signal or crash.out_of_memory):
        return None
    who = "The app" if crash.is_main else f"The app's child process {crash.pid} ({quote(crash.process)})"
    if crash.out_of_memory:
        return _Problem(f"{who} was killed because memory ran out{_when(crash)}.", _MORE_MEMORY, "crashed")
    cause = f"{who} crashed with {crash.signal}"
    cause += " (a stack overflow)" if crash.stack_overflow else ""
    cause += f" in {crash.library}" if crash.library else ""
    cause += _when(crash)
    cause += f", and {crash.handler} hid the crash" if crash.swallowed else ""
    suspect = crash.imports[-1] if crash.imports else crash.library
    if crash.stack_overflow:
        fix = "Limit the recursion that the native stack shows, or give its thread a larger stack."
    elif crash.signal in ("SIGILL", "EXCEPTION_ILLEGAL_INSTRUCTION"):
        fix = f"Use a build of {crash.library or 'the library'} for this machine's processor."
    elif crash.signal == "SIGBUS":
        fix = "Check that no memory-mapped file is cut short while in use, and that /dev/shm has room."
    elif crash.signal == "EXCEPTION_IN_PAGE_ERROR":
        fix = "Check that the disk or network share of each memory-mapped file and DLL stays within reach."
    elif suspect:
        fix = f"Mend {suspect}, or try another version of the package that it comes from."
    else:
        fix = "Look at the stacks in the crash report for the code at fault."
    return _Problem(f"{cause}.", fix, "crashed")


def _when(crash: Crash | None) -> str:
    if crash and crash.imports:
        return f" while importing {crash.imports[-1]}"
    return " while shutting down" if crash and crash.at_exit else ""


def _hang(case: Case, run: Run) -> _Problem | None:
    if not run.timed_out:
        return None
    if case.server and run.reply is None:
        cause = f"The server did not answer at {case.server.url} within {case.timeout:g} s{_when(run.crash)}."
        return _Problem(cause, "Check the address that the app listens on, or raise the case's timeout.", "hung")
    cause = f"The app was still running after {case.timeout:g} s{_when(run.crash)}."
    return _Problem(cause, "See in the stacks where it waits, or raise the case's timeout if it is only slow.", "hung")


def _exit(case: Case, run: Run, stderr: str) -> _Problem | None:
    if run.status == case.exit_code:
        return None
    expected = f" instead of exiting with {case.exit_code}" if case.exit_code else ""
    return _Problem(f"The app {_ending(run)}{expected}.", _READ_STDERR, last_words=_last_words(stderr))


def _reply(server: Server, run: Run, stderr: str) -> _Problem | None:
    if run.reply is None:
        return _Problem(
            f"The app {_ending(run)} before {server.url} answered.", _READ_STDERR, last_words=_last_words(stderr)
        )
    fix = "Mend the app, or correct the case's server settings."
    if run.reply.status != server.status:
        return _Problem(f"{server.url} answered with status {run.reply.status}, not {server.status}.", fix)
    if server.contains is not None and server.contains not in run.reply.text:
        return _Problem(f"The reply of {server.url}, {quote(run.reply.text)}, lacks {quote(server.contains)}.", fix)
    return None


def _ending(run: Run) -> str:
    if run.status is None:
        return "was stopped"
    if run.status >= _WINDOWS_ERRORS:
        return f"exited with status 0x{run.status:08X}"
    if run.status >= 0:
        return f"exited with status {run.status}"
    names = {each.value: each.name for each in signal.Signals}
    return f"was ended by {names.get(-run.status, f'signal {-run.status}')}"


def _last_words(stderr: str) -> str:
    # Errors in destructors are printed after the one that ended the app.
    line = output.exception_line(stderr.partition("\nException ignored ")[0]) or output.exception_line(stderr)
    return (line or stderr.strip().rpartition("\n")[2]).strip()


def _output(case: Case, run: Run) -> _Problem | None:
    cut = " in the part that was kept" if run.stdout_truncated else ""
    if case.stdout_contains is not None and not output.contains(run.stdout, case.stdout_contains, case.tolerance):
        cause = f"The output does not contain {quote(case.stdout_contains)}{cut}."
        return _Problem(cause, "Mend the app, or correct the case's stdout-contains.")
    if case.stdout is not None and (difference := output.first_difference(run.stdout, case.stdout, case.tolerance)):
        return _Problem(
            f"{difference}.", "Mend the app or the expected output, or raise tolerance if only numbers differ."
        )
    return None


def _files(case: Case, created: Callable[[str], bool]) -> _Problem | None:
    for pattern in case.creates:
        if not created(pattern):
            cause = f"The run wrote no file that matches {quote(pattern)}."
            return _Problem(cause, "Mend the app, or correct creates, which is relative to the bundle's folder.")
    return None
