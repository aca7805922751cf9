"""Find the recipe lines with which a failing case passes, by building the app again with them."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from freezer.base.errors import FreezerError
from freezer.base.files import remove
from freezer.bisect.repeats import runs_to_see
from freezer.build.private_cases import whole_case
from freezer.build.slim.file import Slim
from freezer.crash.observation import Observation
from freezer.cure.candidates import Candidates
from freezer.cure.edits import cure_text, edited
from freezer.cure.search import Candidate, Edits, search
from freezer.cure.workarounds import workarounds
from freezer.cure.writing import write_into_recipe
from freezer.diagnose.cases import telling_outcome
from freezer.lock.adding import offers_wheel
from freezer.lock.locking import trial_lock
from freezer.smoke.result import CaseResult
from freezer.smoke.trials import OutOfTime, Trials
from freezer.target.host import host_platform
from freezer.workflows.freeze.bundle import Frozen, freeze
from freezer.workflows.freeze.inputs import BuildInputs, Context
from freezer.workflows.freeze.unfrozen import unfrozen_session

_NARROWING_ENDS = 0.7  # of the budget; the rest is for checking the cure
_CHECKING_SECONDS = 10
_MOST_CHECKS = 4
_LOCKED_KEYS = ("requirements", "conda", "hub")


@dataclass(frozen=True)
class Built:
    """A bundle, and all that it takes to build it again."""

    inputs: BuildInputs
    context: Context
    bundle: Path
    frozen: Frozen
    slim: Slim | None = None


def with_cures(built: Built, cases: Sequence[CaseResult], budget: float, *, fix: bool) -> tuple[CaseResult, ...]:
    """The results of the bundle's cases, each with its cure if one is found. The budget, in seconds, is for all.

    Only with `fix` is anything fetched on weak evidence or at great cost: a package by its module's name, or a model.
    """
    if not any(map(_needs_cure, cases)):
        return tuple(cases)
    # Beside the bundle, where the same files are left out of the app and links to the cache work as they did.
    scratch = Path(tempfile.mkdtemp(prefix=".trial-", dir=built.bundle.parent))
    try:
        finder = _Finder(built, scratch / built.bundle.name, cases, budget, fix=fix)
        return tuple(finder.cured(case) if _needs_cure(case) else case for case in cases)
    finally:
        remove(scratch)


def apply_cures(built: Built, cases: Iterable[CaseResult]) -> bool:
    """Whether there was anything to write into the recipe."""
    recipe, cures = built.inputs.recipe, list(dict.fromkeys(case.cure for case in cases if case.cure))
    if cures:
        write_into_recipe(recipe, built.inputs.target.system, cures)
    for cure in cures:
        built.context.progress.warn(f"--fix wrote into {recipe.path.name}: {_on_one_line(cure)}")
    return bool(cures)


def _needs_cure(case: CaseResult) -> bool:
    """Whether a file of the developer's may reach customers is the user's to say."""
    return case.went_wrong and case.runs > 0 and not case.needs_decision


def _on_one_line(cure: str) -> str:
    return "; ".join(section.strip().replace("\n", " ", 1).replace("\n", ", ") for section in cure.split("\n\n"))


class _Rebuilds:
    """Builds the edited recipe into a scratch folder, and has cases run there."""

    def __init__(self, built: Built, bundle: Path, trials: Trials) -> None:
        self._built, self._bundle, self._trials = built, bundle, trials
        self._edits: frozenset[object] | None = None  # of the bundle that is there
        self._results: dict[tuple[str, frozenset[object]], CaseResult | None] = {}

    def result(self, case: str, edits: Edits, repeat: int) -> CaseResult | None:
        """None if the edited recipe cannot be built."""
        key = (case, frozenset(edits))
        if key not in self._results:
            self._results[key] = self._run(case, edits, repeat)
        return self._results[key]

    def passes_afresh(self, case: str, edits: Edits, repeat: int) -> bool:
        result = self._run(case, edits, repeat)
        return result is not None and result.ok

    def _run(self, case: str, edits: Edits, repeat: int) -> CaseResult | None:
        label = ", ".join(dict.fromkeys(edit.key for edit in edits))
        try:
            return self._trials.check(label, partial(self._build, edits), case, repeat)
        except (FreezerError, ValidationError):
            return None

    def _build(self, edits: Edits) -> Path:
        if self._edits == frozenset(edits):
            return self._bundle
        self._edits = None
        inputs, context, left = self._built.inputs, self._built.context.quiet, self._trials.seconds_left()
        recipe, lock = edited(inputs.recipe, edits), inputs.lock
        # A build runs the cases that compare, from the sources.
        cases = (
            each.model_copy(update={"timeout": min(each.timeout, left)}) if each.compare else each
            for each in recipe.smoke
        )
        recipe = recipe.model_copy(update={"smoke": tuple(cases)})
        if any(edit.key in _LOCKED_KEYS for edit in edits):  # in memory: the user's lock changes when the recipe does
            platform, host = inputs.target.platform, host_platform()
            lock = trial_lock(recipe, lock, platform, host, offline=context.offline, progress=context.progress)
        freeze(replace(inputs, recipe=recipe, lock=lock), context, self._bundle, self._built.slim)
        self._edits = frozenset(edits)
        return self._bundle


class _Finder:
    def __init__(self, built: Built, scratch: Path, cases: Sequence[CaseResult], budget: float, *, fix: bool) -> None:
        recipe, context, frozen = built.inputs.recipe, built.context, built.frozen
        self._built, self._recipe = built, recipe
        self._trials = Trials(budget, hide=(recipe.folder, context.cache.root), offline=context.offline)
        self._rebuilds = _Rebuilds(built, scratch, self._trials)
        modules = list(frozen.files.modules.values())
        self._candidates = Candidates(recipe, frozen.manifest, modules, may_fetch=fix, has_wheel=self._has_wheel)
        self._passing = [case.name for case in cases if case.ok]
        self._earlier: list[Edits] = []

    def _has_wheel(self, name: str) -> bool:
        inputs, context = self._built.inputs, self._built.context.quiet
        platform = inputs.target.platform
        return offers_wheel(
            inputs.recipe, inputs.lock, name, platform, offline=context.offline, progress=context.progress
        )

    def cured(self, failure: CaseResult) -> CaseResult:
        with self._trials.step(self._built.context.progress, f"Look for a cure: {failure.name}") as step:
            try:
                failure, observed = self._run_unfrozen(failure)
                result = self._search(failure, replace(self._candidates, unfrozen=observed))
            except OutOfTime:
                result = failure.noted("The search for a cure ran out of time; `--budget SECONDS` allows more.")
            step.note(_on_one_line(result.cure) if result.cure else "none found")
        return result

    def _run_unfrozen(self, failure: CaseResult) -> tuple[CaseResult, Observation]:
        """The failure with its outcome when run from the sources, and what that run used."""
        built = self._built
        case = next((case for case in built.frozen.manifest.cases if case.name == failure.name), None)
        if case is None or failure.unfrozen or failure.needs_system or failure.needs_bundle_folder:
            return failure, Observation()
        case = whole_case(built.bundle, built.frozen.manifest, case).case
        try:
            with unfrozen_session(built.inputs, built.context, built.frozen.files) as session:
                result = self._trials.run(
                    "unfrozen", case, lambda each: session.judge(each, session.run(each, trace_files=True))
                )
        except FreezerError as error:
            return failure.noted(f"It could not be run unfrozen: {error.cause}"), Observation()
        return replace(failure, unfrozen=telling_outcome(result)), session.latest.observed

    def _search(self, failure: CaseResult, candidates: Candidates) -> CaseResult:
        recipe, trials, before = self._recipe, self._trials, self._trials.count
        rate = failure.bisection.crash_rate if failure.bisection else None
        repeat = max(runs_to_see(rate or 1), failure.runs)

        def suggest(latest: CaseResult) -> Iterator[Candidate]:
            if failure.needs_system and latest is failure:
                yield from candidates.for_missing_programs(failure)
                return
            if failure.unfrozen in (None, "passed"):
                yield from (Candidate(edits, harmless=False) for edits in self._earlier)
                yield from candidates.for_failure(latest)
            else:  # the freezing is not at fault, though the machine can lack a program
                yield from candidates.for_missing_programs(latest)
            yield from workarounds(recipe, failure if latest.crash and failure.crash else latest)

        trial = partial(self._rebuilds.result, failure.name, repeat=repeat)
        edits = search(failure, suggest, trial, lambda: trials.seconds_left(_NARROWING_ENDS) > 0)
        if not edits:
            tried = ("No setting that freezer tried made it pass.",) if trials.count > before else ()
            return failure.noted(*tried, *candidates.not_tried(failure))
        if len(edits) > 1 and not trials.seconds_left(_NARROWING_ENDS):
            failure = failure.noted("Time ran short, so the cure may hold more than the case needs.")
        cure = cure_text(recipe, edits)
        if rate is None and not self._is_repeatable(failure, edits):
            return failure.noted("It passes in some runs and fails in others, so no cure can be trusted.")
        for other in self._passing:
            if not self._rebuilds.passes_afresh(other, edits, 1):
                return failure.noted(f"It passes with {_on_one_line(cure)}, but the case {other!r} then does not.")
        self._earlier.append(edits)
        if any(edit.workaround for edit in edits):
            advice = "Until then, `freezer build --fix` writes the workaround below into the recipe."
            return replace(failure, cure=cure, fix=f"{failure.fix} {advice}")
        # If it failed from its sources too, then for want of what the cure adds.
        unfrozen = failure.unfrozen if failure.unfrozen == "passed" else None
        fix = f"Run `freezer build --fix`, or set in the recipe: {_on_one_line(cure)}"
        return replace(failure, cure=cure, fix=fix, unfrozen=unfrozen)

    def _is_repeatable(self, failure: CaseResult, edits: Edits) -> bool:
        """A case that fails by chance would otherwise be cured by whatever was tried when it passed."""
        checks = max(1, min(_MOST_CHECKS, int(_CHECKING_SECONDS / max(failure.seconds, 0.1))))
        again = (self._trials.check("as it is", lambda: self._built.bundle, failure.name) for _ in range(checks))
        return not any(result.ok for result in again) and self._rebuilds.passes_afresh(failure.name, edits, checks)
