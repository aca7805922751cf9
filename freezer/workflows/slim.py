"""Record what an app's smoke cases use, and prove that a bundle of only that passes them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from freezer.base.errors import BuildError, UsageError
from freezer.base.files import write_atomically
from freezer.base.progress import Progress
from freezer.build.slim import freshness
from freezer.build.slim.file import Recording, Slim, read_slim, render, slim_path
from freezer.cache.pruning import uses_cache
from freezer.cache.store import Cache
from freezer.cure.search import fewest
from freezer.diagnose.tools import diagnosing_tools
from freezer.manifest import Manifest
from freezer.recipe import Recipe, load_recipe
from freezer.size.savings import stored_files
from freezer.size.usage import record_usage
from freezer.smoke.result import CaseResult
from freezer.smoke.trials import Trials
from freezer.workflows.build import BuildOptions, bundle_folder, open_inputs
from freezer.workflows.freeze.bundle import Frozen, freeze
from freezer.workflows.freeze.context import Context
from freezer.workflows.freeze.inputs import platforms_for
from freezer.workflows.smoke import SmokeOptions, smoke


@dataclass(frozen=True)
class Removed:
    owner: str  # a distribution, "python" or "system"
    files: int
    size: int
    largest: tuple[str, ...]


@dataclass(frozen=True)
class SlimResult:
    file: Path | None  # None when the slim bundle did not pass, and nothing was written
    bundle: Path
    size_before: int
    size_after: int
    removed: tuple[Removed, ...]  # the largest first
    cases: tuple[CaseResult, ...]


@diagnosing_tools()
@uses_cache
def slim(recipe_path: Path, options: BuildOptions, progress: Progress) -> SlimResult:
    if not load_recipe(recipe_path, platforms_for(options.platform)[0].system, options.variant).smoke:
        raise UsageError(
            f"{recipe_path} has no smoke case, so there is nothing to record.",
            "Add a [[smoke]] case for each job of the app: what no case uses is left out.",
        )
    context = Context(Cache.of_user(), options.offline, progress)
    inputs = open_inputs(recipe_path, options, context)
    recipe, old = inputs.recipe, read_slim(inputs.recipe) or Slim()
    bundle = bundle_folder(recipe, options)
    frozen = freeze(inputs, context, bundle)
    full, recording = frozen.manifest, _record(recipe, context, bundle, frozen)
    hide = (recipe.folder, context.cache.root)

    def recorded(whole: Sequence[str]) -> Slim:
        with_whole = recording.model_copy(update={"whole": tuple(whole)})
        return old.model_copy(update={"platforms": old.platforms | {full.platform: with_whole}})

    def build_and_test(new: Slim) -> tuple[Manifest, tuple[CaseResult, ...]]:
        with progress.step("Build the slim bundle"):
            manifest = freeze(inputs, context.quiet, bundle, new).manifest
        checks = SmokeOptions(hide=hide, sources=recipe.folder, bisect=False, offline=options.offline)
        return manifest, smoke(bundle, checks, progress).cases

    def passes(whole: list[str]) -> bool:
        def build() -> Path:
            freeze(inputs, context.quiet, bundle, recorded(whole))
            return bundle

        return trials.check(f"{len(whole)} whole", build).ok

    new, trials = recorded([]), Trials(hide=hide, offline=options.offline)
    manifest, cases = build_and_test(new)
    if not all(case.ok for case in cases):
        # A distribution can depend on a file that it never opens, such as one whose name it only lists.
        with trials.step(progress, "Find the distributions that must stay whole") as step:
            everything = list(recording.distributions)
            whole = fewest(everything, passes) if passes(everything) else []
            step.note(", ".join(whole) or "none helps")
        manifest, cases = build_and_test(new := recorded(whole))
    file = slim_path(recipe) if all(case.ok for case in cases) else None
    if file:
        _write(file, new)
    else:
        freeze(inputs, context.quiet, bundle)
    return SlimResult(file, bundle, _size(full), _size(manifest), _removed(full, manifest), cases)


def _record(recipe: Recipe, context: Context, bundle: Path, frozen: Frozen) -> Recording:
    full, progress = frozen.manifest, context.progress
    usage = record_usage(bundle, full, progress, hide=(recipe.folder, context.cache.root), offline=context.offline)
    if usage.files is None:
        progress.warn("File access cannot be traced here, so only Python modules are left out.")
    own = freshness.own_files(recipe, frozen.files, frozen.data)
    inputs = usage.own_paths(full, own)
    return Recording(
        app=freshness.app_fingerprint(frozen.files),
        cases=freshness.cases_fingerprint(recipe),
        conditions=freshness.conditions_fingerprint(recipe, context.cache),
        inputs=inputs,
        input_contents=freshness.inputs_fingerprint(inputs, own, context.cache),
        standard=usage.standard_modules(full),
        distributions=usage.by_distribution(full, frozen.fingerprints()),
    )


def _write(path: Path, recorded: Slim) -> None:
    try:
        write_atomically(path, render(recorded, path).encode())
    except OSError as error:
        raise BuildError(
            f"{path} cannot be written: {error.strerror}.", "Make room, or allow writing there."
        ) from error


def _size(manifest: Manifest) -> int:
    return sum(file.size for file in stored_files(manifest).values())


def _removed(full: Manifest, slimmed: Manifest) -> tuple[Removed, ...]:
    sizes: Counter[str] = Counter()
    for sign, manifest in ((1, full), (-1, slimmed)):
        for file in stored_files(manifest).values():
            sizes[file.owner] += sign * file.size
    before, after = full.contents, slimmed.contents
    gone: dict[str, list[str]] = {}
    for path in sorted(before.keys() - after.keys(), key=lambda path: (-before[path].size, path)):
        gone.setdefault(before[path].owner, []).append(path)
    return tuple(
        Removed(owner, len(gone[owner]), size, tuple(gone[owner][:3]))
        for owner, size in sizes.most_common()
        if owner in gone
    )
