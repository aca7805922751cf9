"""From a recipe to a tested bundle. `build` reads from top to bottom."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from freezer.base.errors import BuildError, UsageError
from freezer.base.progress import KeptWarnings, Progress
from freezer.base.text import listed
from freezer.bisect.model import DEFAULT_BUDGET
from freezer.build.backends import backend_named
from freezer.build.data.checks import check_data
from freezer.build.data.files import find_data
from freezer.build.slim.file import read_slim
from freezer.cache.pruning import uses_cache
from freezer.cache.store import Cache
from freezer.lock.locking import ensure_lock, lock_path
from freezer.manifest.identical import stored_size
from freezer.ml.torch_build import installed_torch
from freezer.output.folder.previous import refuse_users_folder
from freezer.recipe import Build, Recipe, load_recipe
from freezer.target import Platform
from freezer.target.linux import glibc
from freezer.workflows.freeze.bundle import freeze, log_file
from freezer.workflows.freeze.inputs import BuildInputs, Context, inputs_for, platforms_for

if TYPE_CHECKING:
    from freezer.build.app.files import AppFiles
    from freezer.smoke.result import CaseResult


@dataclass(frozen=True)
class BuildOptions:
    backend: str | None = None
    dist: Path = Path("dist")
    locked: bool = False
    offline: bool = False
    smoke: bool = True
    platform: str | None = None  # by default this machine's
    fix: bool = False
    bisect: bool = True
    budget: float = DEFAULT_BUDGET
    variant: str | None = None


@dataclass(frozen=True)
class BuildResult:
    bundle: Path
    backend: str
    platform: str
    size: int
    data_size: int
    glibc: str | None
    seconds: float
    log: Path
    sources: tuple[str, ...]
    uncompiled: dict[str, str]
    pruned: dict[str, int]
    passed_over: tuple[str, ...]
    warnings: tuple[str, ...]
    cases: tuple[CaseResult, ...]
    smoked: bool
    needs: str | None = None  # of the customer's GPU
    tracked: tuple[str, ...] = ()  # the project's other files that ship, by their top-level names
    all_source: bool = False  # every module of the app ships with its source

    @property
    def runs_on(self) -> tuple[str, ...]:
        return glibc.oldest_distributions(self.glibc)

    @property
    def ok(self) -> bool:
        return not any(case.went_wrong for case in self.cases)


@contextmanager
def _diagnosed() -> Iterator[None]:
    try:
        yield
    except BuildError:
        from freezer.diagnose.tools import diagnosing_tools  # a quick rebuild has no time to import it

        with diagnosing_tools():
            raise


@_diagnosed()
@uses_cache
def build(recipe_path: Path, options: BuildOptions, observer: Progress) -> BuildResult:
    started, progress = time.monotonic(), KeptWarnings(observer)
    if options.fix and not (options.smoke and options.bisect):
        raise UsageError("--fix has to run the smoke cases and search.", "Leave out --no-smoke and --no-bisect.")
    context = Context(Cache.of_user(), options.offline, progress)
    inputs = open_inputs(recipe_path, options, context)
    bundle, slim = bundle_folder(inputs.recipe, options), read_slim(inputs.recipe)
    if inputs.recipe.build.glibc and not options.smoke:  # with no run to show otherwise, any helper breaks that limit
        inputs = replace(inputs, loaded_helpers=None)
    frozen = freeze(inputs, context, bundle, slim)

    cases = _test(inputs, context, bundle, frozen.files, options) if options.smoke else ()
    if loaded := frozenset(path for case in cases for path in case.loaded_helpers):
        inputs = replace(inputs, loaded_helpers=loaded)  # they count for the oldest glibc, which the manifest states
        frozen = freeze(inputs, context, bundle, slim)
    elif frozen.manifest.glibc_helpers and not options.smoke:
        progress.warn(
            f"The oldest glibc does not count {listed(sorted(frozen.manifest.glibc_helpers))}, which need a newer one. "
            "No import loads them, and no case has run to show whether the app does."
        )
    if options.bisect and any(case.went_wrong for case in cases):
        from freezer.workflows.cure import Built, apply_cures, with_cures  # a quick rebuild has no time to import it

        built = Built(inputs, context, bundle, frozen, slim)
        cases = with_cures(built, cases, options.budget, fix=options.fix)
        if options.fix and apply_cures(built, cases):
            again = build(recipe_path, replace(options, fix=False), observer)
            warnings = tuple(dict.fromkeys([*progress.warnings, *again.warnings]))
            return replace(again, warnings=warnings, seconds=time.monotonic() - started)

    manifest = frozen.manifest
    return BuildResult(
        bundle=bundle,
        backend=manifest.backend,
        platform=manifest.platform,
        size=stored_size(manifest.files),
        data_size=sum(file.size for file in manifest.files.values() if file.layer == "data"),
        glibc=manifest.glibc,
        seconds=time.monotonic() - started,
        log=log_file(context.cache, bundle),
        sources=manifest.sources,
        uncompiled=manifest.uncompiled,
        pruned=manifest.pruned,
        passed_over=frozen.files.passed_over,
        warnings=tuple(progress.warnings),
        cases=cases,
        smoked=options.smoke,
        needs=manifest.needs,
        tracked=frozen.files.tracked,
        all_source=bool(manifest.sources) and set(manifest.app_modules) <= set(manifest.sources),
    )


def open_inputs(recipe_path: Path, options: BuildOptions, context: Context) -> BuildInputs:
    """Read the recipe, refuse what can be refused before any long step, and lock."""
    (platform, host), progress = platforms_for(options.platform), context.progress
    recipe = load_recipe(recipe_path, platform.system, options.variant)
    if options.backend:
        recipe = recipe.model_copy(update={"build": recipe.build.model_copy(update={"backend": options.backend})})
    else:  # a recipe that is built with both has settings for both
        for key in _unused_keys(recipe.build):
            progress.warn(f"[build] {key} has no effect with {recipe.build.backend}. Remove it, or change the backend.")
    _check_backend(recipe, platform, host)
    bundle = bundle_folder(recipe, options)
    refuse_users_folder(bundle)
    if not lock_path(recipe).exists():  # or else the build's own check comes soon enough
        check_data(find_data(recipe, {}, bundle.parent, cache=context.cache), progress)
    installed_torch(recipe)  # refuses a build of torch that is not the one asked for
    lock = ensure_lock(recipe, platform, host, locked=options.locked, offline=options.offline, progress=progress)
    return inputs_for(recipe, lock, platform, context)


def bundle_folder(recipe: Recipe, options: BuildOptions) -> Path:
    """A variant's bundle, and a foreign one, lie beside the plain one: demo, demo-gpu, demo-gpu-windows-x86_64."""
    platform, host = platforms_for(options.platform)
    words = [recipe.app.name, recipe.variant, None if platform == host else platform.name]
    return options.dist.absolute() / "-".join(filter(None, words))


def _test(
    inputs: BuildInputs, context: Context, bundle: Path, files: AppFiles, options: BuildOptions
) -> tuple[CaseResult, ...]:
    from freezer.workflows.freeze.unfrozen import unfrozen_session  # a quick rebuild has no time to import these
    from freezer.workflows.smoke import SmokeOptions, smoke

    how = SmokeOptions(
        hide=(inputs.recipe.folder, context.cache.root),
        sources=inputs.recipe.folder,
        undeclared=files.undeclared,
        bisect=options.bisect,
        budget=options.budget,
        offline=options.offline,
        unfrozen=(lambda: unfrozen_session(inputs, context, files)) if inputs.is_native else None,
    )
    return smoke(bundle, how, context.progress).cases


def _unused_keys(build: Build) -> list[str]:
    """Those that only the other backend reads."""
    if build.backend == "nuitka":
        others = {"pyinstaller-args": build.pyinstaller_args}
    else:
        others = {"nuitka-args": build.nuitka_args, "uncompiled": build.uncompiled}
    return [key for key, value in others.items() if value]


def _check_backend(recipe: Recipe, platform: Platform, host: Platform) -> None:
    backend = backend_named(recipe.build.backend)
    backend.check_platform(platform, host)
    if recipe.build.hide_source and not backend.compiler:
        raise UsageError(
            f"[build] hide-source needs a backend that compiles, and {backend.name} does not.",
            'Set [build] backend = "nuitka".',
        )
