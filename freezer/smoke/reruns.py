"""Second runs, which show whether a result depends on this machine, the starting folder or a file that is absent."""

import os
import posixpath
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path, PurePosixPath

from freezer.base.files import is_within
from freezer.base.progress import Progress
from freezer.base.text import listed
from freezer.build.app.undeclared import Undeclared
from freezer.crash.model import Run
from freezer.manifest.model import INTERNAL, Case, Manifest
from freezer.sandbox.base_system import base_system
from freezer.sandbox.environment import SYSTEM_PATH
from freezer.smoke.coverage import StartCheck, check
from freezer.smoke.outside import described
from freezer.smoke.result import CaseResult
from freezer.smoke.session import BundleSession

_SHORTEST_TIMEOUT = 60  # seconds
_SLOWEST_RERUN = 5  # times the first run
_REPEATS = 3  # of two runs that printed different things, before chance is ruled out
_CODE = (".py", ".pyc", ".pack", ".so", ".pyd")
_FIND_OWN_FILES = (
    'Set cwd = "both" under [app], with which a relative path leads to the app\'s own file wherever it is started.'
)
_SHIP_INPUT = " If it looks beside itself for one of the case's `files`, which customers lack, ship that as [[data]]."
_SHIP_OR_ALLOW = (
    "Ship what it needs: a program or library with `conda = [...]` under [environment], a file as [[data]] or in the "
    "case's `files`. If your customers are sure to have it, set `allow-system = true` in the case."
)


def blame_missing_system(
    session: BundleSession, case: Case, result: CaseResult, progress: Progress
) -> CaseResult | None:
    """For an isolated run that did not pass. None unless the case passes once it sees the whole of this machine."""
    first = session.outside(session.latest)
    if not result.isolated or (first and not first.withheld and not first.searched_libraries):
        return None
    if result.crash and not (first and first.withheld_code):
        return None
    with progress.step(f"Run with this machine's programs and libraries: {case.name}") as step:
        allowed = check(session, replace(case, allow_system=True))
        second = session.outside(session.latest)
        step.note(allowed.outcome)
        # A failure that comes and goes says nothing about the system.
        if not allowed.ok or check(session, case).ok:
            return None
    needed = (second.likely_needed or second.borrowed or first.withheld) if first and second else ()
    return _needing(result, needed, "In isolation")


def _needing(result: CaseResult, needed: tuple[str, ...], how: str) -> CaseResult:
    what = described(needed) or "something in its system folders"
    seen = (result.cause or "").removesuffix(".")
    return replace(
        result,
        cause=f"The app works only with what this machine has and the bundle lacks: {what}. {how}: {seen}.",
        fix=_SHIP_OR_ALLOW,
        borrowed=needed,
        needs_system=True,
        notes=tuple(note for note in result.notes if not any(os.path.basename(path) in note for path in needed)),
    )


def confirm_pass(
    session: BundleSession, case: Case, result: CaseResult, progress: Progress, undeclared: Undeclared | None = None
) -> CaseResult:
    """`result` is of the latest run. Unless it went well, it is returned as it is."""
    if not result.ok or isinstance(case, StartCheck):
        return result
    first = session.latest
    result = _check_without_borrowed(session, case, result, progress)
    if result.ok and undeclared:
        result = _check_undeclared(session, case, first, result, progress, undeclared)
    return _check_other_folder(session, case, first, result, progress) if result.ok else result


def _check_undeclared(
    session: BundleSession, case: Case, first: Run, result: CaseResult, progress: Progress, files: Undeclared
) -> CaseResult:
    """An app that reads a file only if it exists can pass its case with another result."""
    seen, folders = first.observed, {"", *session.in_bundle(first.observed.read)}
    by_name = files.among(session.in_bundle(seen.missing)) if seen.traced else files.hinted - files.searched
    by_search = files.in_listed(folders) if seen.traced else files.searched
    sought = {*by_name, *(by_search - _more_inputs(by_search, case))}
    written = session.in_bundle(seen.written)
    if outputs := [files.as_written(path) for path in sorted(written.intersection(files.untracked))]:
        cause = (
            f"The app writes to {listed(outputs)}, which git does not track. What your own runs put there would ship."
        )
        return _undecided(result, cause)
    # What the case names is the customer's, and what the app writes is not the developer's to supply.
    others = {*case.files, *_named_paths(case), *written}
    added = files.to_try([path for path in sought if not _is_given(path, others, case)])
    if not (suspects := sorted(added)):
        return result
    limited = replace(case, timeout=_rerun_timeout(case, first))
    with progress.step(f"Run with files that do not ship: {case.name}") as step:
        second = session.run(limited, added=added)
        needed = sorted(session.in_bundle(second.observed.read).intersection(suspects))
        if not needed and second.stdout_sha256 != first.stdout_sha256:
            again = (({}, first), (added, second)) * _REPEATS
            if all(session.run(limited, added=given).stdout_sha256 == run.stdout_sha256 for given, run in again):
                needed = sorted(second.observed.own.intersection(suspects)) or suspects
        (step.fail if needed else step.note)("it uses them" if needed else "it uses none")
    if not needed:
        return result
    names = listed(sorted(set(map(files.as_written, needed))))
    why = "git does not track it, it looks like a file for development, or the project's wheel lacks it"
    return _undecided(result, f"The app uses {names} if it is there. That does not ship: {why}.")


def _undecided(result: CaseResult, cause: str) -> CaseResult:
    fix = "To ship it, name it in [app] include. If the app must do without it, name it in exclude."
    return replace(result, outcome="failed", cause=cause, fix=fix, needs_decision=True)


def _is_given(path: str, names: Collection[str], case: Case) -> bool:
    return any(is_within(path, name) for name in names) or (_is_about_folder(case) and not is_within(path, INTERNAL))


def _more_inputs(found: Collection[str], case: Case) -> set[str]:
    """An app that searches for its inputs, as with *.png, finds the project's other such files too."""

    def kind(path: str) -> tuple[str, str]:
        return posixpath.dirname(path), posixpath.splitext(path)[1]

    kinds = set(map(kind, set(case.files).difference(_named_paths(case))))
    return {path for path in found if kind(path) in kinds}


def _is_about_folder(case: Case) -> bool:
    """Whether it hands the app its whole working directory."""
    return not {".", "./"}.isdisjoint(case.args)


def _rerun_timeout(case: Case, first: Run) -> float:
    return min(case.timeout, max(_SHORTEST_TIMEOUT, _SLOWEST_RERUN * first.seconds))


def _check_without_borrowed(session: BundleSession, case: Case, result: CaseResult, progress: Progress) -> CaseResult:
    """Without namespaces, the supervisor can still hide what a run took from here."""
    outside = None if result.isolated or case.allow_system else session.outside(session.latest)
    if outside is None or base_system() is None:  # or else glibc itself would count as borrowed
        return result
    taken = [path for path in outside.borrowed if path not in session.latest.observed.written]
    if not taken:
        return result
    # The basic programs may need a library too, so that is hidden by name and only from the app's own.
    libraries = {os.path.basename(path) for path in taken if _is_library(path)}
    others = {path for path in taken if not _is_library(path)}
    programs = [path for path in others if os.access(path, os.X_OK)]
    folders = {*SYSTEM_PATH.split(":"), *map(os.path.dirname, programs)}
    others |= {f"{folder}/{os.path.basename(path)}" for path in programs for folder in folders}
    with progress.step(f"Run without what it took from this machine: {case.name}") as step:
        second = session.judge(case, session.run(case, withheld=frozenset(libraries | others)))
        (step.note if second.ok else step.fail)(second.outcome)
    if second.ok:
        return result
    needed = tuple(path for path in taken if path in outside.likely_needed) or tuple(taken)
    return _needing(second, needed, "Without it")


def _is_library(path: str) -> bool:
    return ".so" in Path(path).suffixes


def _check_other_folder(
    session: BundleSession, case: Case, first: Run, result: CaseResult, progress: Progress
) -> CaseResult:
    """Cases start in the bundle's folder, and customers start the app anywhere."""
    named = _named_paths(case)
    if _is_about_folder(case) or not _may_need_folder(session, case, first, named):
        return result
    with progress.step(f"Run from another folder: {case.name}") as step:
        moved = replace(case, creates=(), timeout=_rerun_timeout(case, first))
        second = session.judge(moved, session.run(moved, elsewhere=named))
        seen = second.cause or _did_without(session, case, first, session.latest, named)
        (step.fail if seen else step.note)("failed" if seen else "passed")
    if not seen:
        return result
    return replace(
        second,
        outcome="failed" if second.ok else second.outcome,
        cause=f"The app works only when it is started in the bundle's folder. From another folder: {seen}",
        fix=_FIND_OWN_FILES + (_SHIP_INPUT if case.files else ""),
        needs_bundle_folder=True,
    )


def _did_without(session: BundleSession, case: Case, first: Run, second: Run, named: list[str]) -> str | None:
    """An app that reads a file only if it exists can pass its case with another result."""
    lost = session.in_bundle(first.observed.read - second.observed.read) & _own_files(session.manifest)
    by_name = set(map(os.path.basename, second.observed.missing))
    lost -= _more_inputs([name for name in lost if os.path.basename(name) not in by_name], case)
    unread = sorted(name for name in lost if not any(is_within(name, word) for word in (*named, *case.files)))
    if not unread or first.stdout_sha256 == second.stdout_sha256:
        return None
    return f"It did not find {listed(unread)}, and printed something else."


def _own_files(manifest: Manifest) -> set[str]:
    """The app's data and other files that are no code."""
    return {
        name
        for name, file in manifest.contents.items()
        if (file.layer == "data" or file.owner == "app") and not name.startswith(INTERNAL) and not name.endswith(_CODE)
    }


def _named_paths(case: Case) -> list[str]:
    """The words of the case that may be relative paths. A caller elsewhere would name those files in another way."""
    texts = [*case.args, *case.env.values(), *case.stdin.splitlines()[:100]]
    words = {PurePosixPath(word) for text in texts for word in (text, *re.split(r"""[\s=,:"']""", text))}
    return sorted(str(word) for word in words if word.parts and not word.is_absolute() and ".." not in word.parts)


def _may_need_folder(session: BundleSession, case: Case, run: Run, named: list[str]) -> bool:
    """Spares the second run where the first used nothing that it could have found through its working directory."""
    manifest = session.manifest
    unannounced = [data.target for data in manifest.data if data.mode != "external" and not data.env]
    beside = {name for name in _own_files(manifest) if manifest.contents[name].layer != "data"}
    if not run.observed.traced:
        return bool(unannounced or beside)
    if run.observed.changed_folder:
        return False
    shipped = {name.partition("/")[0] for name in (*manifest.contents, *(data.target for data in manifest.data))}
    relative = [name for name in session.in_bundle(run.observed.relative) if name.partition("/")[0] in shipped]
    # The app may also have made a relative path absolute before using it.
    given = (*unannounced, *case.files)
    suspects = [name for name in run.observed.own if name in beside or any(is_within(name, each) for each in given)]
    return any(
        not any(is_within(name, word) or is_within(word, name) for word in named) for name in relative + suspects
    )
