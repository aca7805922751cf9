"""Test every bundle at a path, from the bundles alone."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from freezer.base.errors import FreezerError, UsageError
from freezer.base.progress import Progress
from freezer.bisect.model import DEFAULT_BUDGET
from freezer.bisect.repeats import runs_to_see
from freezer.build.app.undeclared import Undeclared
from freezer.diagnose import Shipped
from freezer.diagnose.cases import diagnose_case, telling_outcome
from freezer.manifest import find_bundles, read_manifest
from freezer.manifest.model import Case, Manifest, symbols_folder
from freezer.sandbox.emulators import NoEmulator
from freezer.sandbox.preflight import CannotRun
from freezer.smoke.coverage import StartCheck, cases_of, check, coverage_notes
from freezer.smoke.redaction import redacted
from freezer.smoke.reruns import blame_missing_system, confirm_pass
from freezer.smoke.result import CaseResult, SmokeResult, not_run
from freezer.smoke.session import BundleSession, Session
from freezer.verify.contents import check_contents
from freezer.workflows.bisect import bisect_case
from freezer.workflows.damage import blame_damage, find_damage
from freezer.workflows.passes import forget_pass, record_pass


@dataclass(frozen=True)
class SmokeOptions:
    case: str | None = None  # run only the case of this name
    hide: tuple[Path, ...] = ()  # folders of sources that the app must do without
    sources: Path | None = None  # the recipe's folder, where a diagnosis looks for what was not shipped
    undeclared: Undeclared | None = None  # of the sources
    repeat: int = 1  # run each case at least so often
    bisect: bool = True
    budget: float = DEFAULT_BUDGET  # seconds, for bisecting one case
    unfrozen: Callable[[], Session] | None = None  # runs the app's sources, when they are at hand
    offline: bool = False  # do not download what an emulator needs


def smoke(path: Path, options: SmokeOptions, progress: Progress) -> SmokeResult:
    manifests = {bundle: read_manifest(bundle) for bundle in find_bundles(path)}
    results: list[CaseResult] = []
    for bundle, cases in chosen_cases(manifests, options.case).items():
        session = BundleSession(bundle, manifests[bundle], hide=options.hide, symbols=symbols_folder(bundle))
        own = list(_test(session, cases, options, progress))
        if any(case.went_wrong for case in own):
            forget_pass(bundle)
        elif options.case is None and all(case.ok for case in own) and _is_as_built(session, options):
            record_pass(bundle, own)
        results += own
    return SmokeResult(tuple(results), tuple(manifests.values()))


def chosen_cases(manifests: Mapping[Path, Manifest], name: str | None) -> dict[Path, list[Case]]:
    """By bundle: those of that name, or all."""
    cases = {bundle: cases_of(manifest) for bundle, manifest in manifests.items()}
    names = sorted({case.name for each in cases.values() for case in each})
    if name is not None and name not in names:
        raise UsageError(f"There is no smoke case named {name!r}.", f"Choose from: {', '.join(names)}.")
    return {bundle: [case for case in each if name in (None, case.name)] for bundle, each in cases.items()}


def _is_as_built(session: BundleSession, options: SmokeOptions) -> bool:
    """A build, which gives its sources, has only just written the files."""
    return options.sources is not None or not check_contents(session.bundle, session.manifest, Progress()).problems


def _test(
    session: BundleSession, cases: Sequence[Case], options: SmokeOptions, progress: Progress
) -> Iterator[CaseResult]:
    try:
        session.prepare_emulator(progress, offline=options.offline)
    except NoEmulator as error:
        yield from (not_run(session.name, case.name, error) for case in cases)
        return
    damage = cache(lambda: find_damage(session.bundle, session.manifest))  # it reads every file
    with ExitStack() as cleanup:
        opened = None
        for written in cases:
            with progress.step(f"Smoke test {session.name}: {written.name}") as step:
                case = written
                try:
                    case = session.whole(written)
                    # Opened within the first step, since making a copy can take a while.
                    opened = opened or cleanup.enter_context(session)
                    result = check(opened, replace(case, repeat=max(case.repeat, options.repeat)))
                except CannotRun as error:
                    result = not_run(session.name, case.name, error)
                (step.fail if result.went_wrong else step.note)(result.outcome)
            if result.went_wrong:
                result = blame_damage(result, damage()) or _investigate(session, case, result, options, progress)
            else:
                result = confirm_pass(session, case, result, progress, options.undeclared)
            if result.outcome == "started":
                result = result.noted(*coverage_notes(session.manifest, case))
            yield redacted(result, case)


def _investigate(
    session: BundleSession, case: Case, result: CaseResult, options: SmokeOptions, progress: Progress
) -> CaseResult:
    manifest = session.manifest
    if not result.runs:
        return result
    run, seen = session.latest, result
    # Before any further run, which would replace this one's output.
    result = diagnose_case(seen, run, Shipped(manifest, session.bundle, session.view, options.sources))
    if dependent := blame_missing_system(session, case, seen, progress):
        return dependent
    if result.crash and options.bisect:
        result = bisect_case(session, case, result, run, options.budget, progress)
    if result.crash and options.unfrozen and not isinstance(case, StartCheck):
        result = _compare_unfrozen(options.unfrozen, case, result, progress)
    return result


def _compare_unfrozen(
    open_session: Callable[[], Session], case: Case, result: CaseResult, progress: Progress
) -> CaseResult:
    """Run the case from its sources, as often as it takes to see a crash that is as flaky as the frozen one."""
    rate = result.bisection.crash_rate if result.bisection else None
    repeat = max(case.repeat, runs_to_see(rate or 1))
    with progress.step(f"Run unfrozen: {case.name}") as step:
        try:
            with open_session() as session:
                unfrozen = session.check(replace(case, repeat=repeat))
        except FreezerError as error:
            return result.noted(f"It could not be run unfrozen: {error.cause}")
        (step.note if unfrozen.ok else step.fail)(unfrozen.outcome)
    return replace(result, unfrozen=telling_outcome(unfrozen))
