"""From a locked recipe to a bundle on disk. `_freeze` reads from top to bottom."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from freezer.base.errors import UsageError
from freezer.base.progress import Progress
from freezer.base.text import without_credentials
from freezer.base.version import __version__
from freezer.build.app.code import AppCode
from freezer.build.app.files import AppFiles
from freezer.build.app.leaks import check_source, without_copies
from freezer.build.app.reading import read_modules
from freezer.build.cases import plan_cases
from freezer.build.data.checks import check_data
from freezer.build.data.damage import refuse_open_databases
from freezer.build.data.files import FoundData, find_data
from freezer.build.deps.glibc_floor import glibc_floor
from freezer.build.deps.long_paths import fit_paths
from freezer.build.deps.stdlib import STDLIB
from freezer.build.plan import Part, Plan
from freezer.build.private_cases import keep_private, public_case
from freezer.build.program import ProgramMaker
from freezer.build.slim.file import Slim
from freezer.cache.store import Cache, DamagedEntry
from freezer.manifest import Manifest
from freezer.manifest.model import Case, symbols_folder
from freezer.ml.torch_build import gpu_needs
from freezer.output.folder.assemble import assemble, keep_symbols
from freezer.python.toolchain import Toolchain
from freezer.recipe import Recipe
from freezer.runtime import protocol
from freezer.workflows.freeze.context import Context
from freezer.workflows.freeze.inputs import BuildInputs, app_files, hub_models, platforms_for
from freezer.workflows.freeze.layers import Layers, make_layers, program_maker


@dataclass(frozen=True)
class Frozen:
    manifest: Manifest
    files: AppFiles
    data: Sequence[FoundData]
    fingerprints: Callable[[], dict[str, str]]  # of each distribution


def freeze(inputs: BuildInputs, context: Context, bundle: Path, slim: Slim | None = None) -> Frozen:
    """Make the bundle. A cache entry that turns out to be damaged is made again."""
    dropped: set[Path] = set()
    with _logging_to(context.cache, log_file(context.cache, bundle), context.progress) as log:
        while True:
            try:
                return _freeze(inputs, context, bundle, slim, log)
            except DamagedEntry as damage:
                context.cache.drop(damage.entry)
                if damage.entry in dropped:
                    raise
                dropped.add(damage.entry)
                context.progress.warn(f"The cache entry {damage.entry.name} was damaged, and is made again.")


def _freeze(
    inputs: BuildInputs, context: Context, bundle: Path, slim: Slim | None, log: Callable[[str], None]
) -> Frozen:
    recipe, target, cache, progress = inputs.recipe, inputs.target, context.cache, context.progress
    environments = inputs.environments(context)
    toolchain, maker = environments.toolchain, program_maker(environments, log)

    files = app_files(inputs, bundle.parent, context)
    for warning in files.warnings:
        progress.warn(warning)
    modules = read_modules(files, recipe.folder, toolchain, cache, maker.optimize)
    app = AppCode.choose(recipe, files, modules, progress)
    models = hub_models(recipe, inputs.lock, context)
    data = find_data(recipe, models, bundle.parent, list(map(target.executable, files.commands)), files.data, cache)
    check_data(data, progress)
    shipped = (path for found in data if found.item.mode == "copy" for path in (*found.files, *found.folders))
    target.system.require_names([*files.modules, *files.others, *shipped])

    layers = make_layers(environments, maker, inputs.own, app, data, slim)
    _check_entries(recipe, files, layers)
    refuse_open_databases(layers.plan.files)
    case_files = Part()
    cases = _with_unfrozen_output(inputs, context, files, plan_cases(case_files, recipe, bundle.parent, progress))
    plan = layers.plan.plus(case_files).with_modes(target.system)
    from_index = {pin.name for pin in inputs.lock.packages if not pin.source}
    published = {STDLIB, "system", "freezer", *from_index}
    plan = without_copies(plan, app, published, target.layout.site_packages)
    check_source(plan, app, recipe, published, progress)
    plan = fit_paths(plan, target.system, progress, wants_headers=recipe.build.headers)

    on_disk, described = (
        plan,
        _describe(inputs, maker, app, data, layers, plan, tuple(map(public_case, cases)), progress),
    )
    if recipe.build.onefile:
        from freezer.output.onefile.packing import pack  # most builds need not import it

        on_disk, described = pack(plan, described, maker, progress, needs_files=app.needs_files)
    manifest = assemble(on_disk, bundle, described, cache, progress, is_native=inputs.is_native)
    keep_private(cases, recipe, bundle)
    keep_symbols({file.cache_entry for file in plan.files.values() if file.cache_entry}, symbols_folder(bundle))
    return Frozen(manifest, files, data, layers.dependencies.fingerprints)


def _describe(
    inputs: BuildInputs,
    maker: ProgramMaker,
    app: AppCode,
    data: list[FoundData],
    layers: Layers,
    plan: Plan,
    cases: tuple[Case, ...],
    progress: Progress,
) -> Manifest:
    recipe, target = inputs.recipe, inputs.target
    floor = glibc_floor(
        plan, target.glibc, recipe.build.glibc, progress.warn if inputs.lock.conda else None, inputs.loaded_helpers
    )
    return Manifest(
        name=recipe.app.name,
        version=recipe.app.version,
        backend=recipe.build.backend,
        platform=target.platform.name,
        executable=target.executable(recipe.app.name),
        commands={name: target.executable(name) for name in recipe.app.commands},
        python=target.layout.python,
        protocol=protocol.VERSION,
        toolchain=_versions(inputs, maker.toolchain),
        glibc=floor.version,
        glibc_helpers=floor.helpers,
        torch=layers.torch,
        variant=recipe.variant,
        needs=gpu_needs(recipe, inputs.lock, target.platform),
        release_url=recipe.release.url,
        release_key=recipe.release.key,
        windowed=maker.windowed,
        packages=layers.dependencies.packages,
        conda_packages=layers.conda_packages,
        app_modules=tuple(sorted({module.name for module in app.modules.values()})),
        entry_modules={name: each.entry[1] for name, each in app.files.commands.items() if each.entry[0] == "function"},
        app_imports=app.startup_imports,
        sources=tuple(sorted(app.with_source)),
        compiled=layers.compiled,
        uncompiled=dict(sorted(layers.uncompiled.items())),
        hide_source=recipe.build.hide_source,
        intact=recipe.build.intact,
        excluded=recipe.build.exclude,
        pruned=layers.pruned,
        data=tuple(found.described for found in data),
        cases=cases,
        folders=tuple(sorted(plan.folders)),
    )


def _versions(inputs: BuildInputs, toolchain: Toolchain) -> dict[str, str]:
    """Of everything besides the wheels that decides a bundle's bytes."""
    pins = {tool.name: tool.version for tool in inputs.lock.tools}
    return {
        "freezer": __version__,
        **{name: pins[name] for name in ("pyinstaller", inputs.recipe.build.backend)},
        **toolchain.versions,
        **{name: metadata.version(name) for name in inputs.target.system.command_tools},
    }


def _check_entries(recipe: Recipe, files: AppFiles, layers: Layers) -> None:
    provided = {*sys.stdlib_module_names, *layers.dependencies.modules}
    for name, command in files.commands.items():
        kind, target, _ = command.entry
        if not files.path_of(command.entry) and target.partition(".")[0] not in provided:
            key = "[app] entry" if name == recipe.app.name else f"[app.commands] {name}"
            raise UsageError(
                f"{key} names the module {target}, which is not in {recipe.folder}, its src/ "
                f"or the requirements{', or has no __main__.py' if kind == 'module' else ''}.",
                'Give a script such as "app.py", a "package.module:function", or a package with a __main__.py.',
            )


def _with_unfrozen_output(
    inputs: BuildInputs, context: Context, files: AppFiles, cases: list[Case]
) -> tuple[Case, ...]:
    recipe, progress = inputs.recipe, context.progress
    for index, written in enumerate(recipe.smoke):
        if written.compare:
            from freezer.smoke.recording import record_output  # most builds need not import these
            from freezer.workflows.freeze.unfrozen import unfrozen_session

            with (
                progress.step(f"Record the unfrozen output: {written.name}"),
                unfrozen_session(inputs, context, files) as session,
            ):
                cases[index] = record_output(
                    session,
                    cases[index],
                    progress,
                    local_folders=(recipe.folder, context.cache.root),
                    same_system=inputs.target.system == platforms_for(None)[1].system,
                )
    return tuple(cases)


def log_file(cache: Cache, bundle: Path) -> Path:
    return cache.entry_path("logs", bundle).with_suffix(".log")


@contextmanager
def _logging_to(cache: Cache, path: Path, progress: Progress) -> Iterator[Callable[[str], None]]:
    cache.make_folder(path.parent)
    with path.open("w", encoding="utf-8", buffering=1) as file:

        def write(line: str) -> None:
            file.write((line := without_credentials(line)) + "\n")
            progress.log(line)

        yield write
