"""Has each step plan its part of a bundle, and adds the parts up."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from freezer.base.errors import BuildError
from freezer.build.app.code import OWNER, AppCode
from freezer.build.data.files import FoundData, plan_data
from freezer.build.deps.import_structure import import_structure_part
from freezer.build.deps.native import plan_native_packages
from freezer.build.plan import Part, Plan
from freezer.build.program import Launchers, ProgramMaker
from freezer.build.runtime import runtime_layer
from freezer.build.settings import Start, default_variables, settings_part
from freezer.build.slim.apply import apply_slim, recorded_modules
from freezer.build.slim.file import Slim
from freezer.build.slim.freshness import fresh_recording
from freezer.lock.torch import locked_variant
from freezer.manifest.model import CondaPackage
from freezer.ml.torch_build import installed_torch
from freezer.python.app_project import BuiltProject
from freezer.workflows.freeze.dependencies import PlannedDependencies, plan_dependencies
from freezer.workflows.freeze.environments import Environments

_PICKLERS_BY_VALUE = ("/cloudpickle/__init__.py", "/dill/__init__.py")


@dataclass(frozen=True)
class Layers:
    plan: Plan
    dependencies: PlannedDependencies
    conda_packages: tuple[CondaPackage, ...]
    torch: str | None
    compiled: tuple[str, ...]
    uncompiled: dict[str, str]
    pruned: dict[str, int]


def program_maker(environments: Environments, log: Callable[[str], None]) -> ProgramMaker:
    return ProgramMaker(
        environments.context.cache,
        environments.recipe,
        environments.toolchain,
        environments.lock.tools,
        environments.tools,
        environments.bootloaders,
        log,
    )


def make_layers(
    environments: Environments,
    maker: ProgramMaker,
    own: BuiltProject | None,
    app: AppCode,
    data: Sequence[FoundData],
    slim: Slim | None,
) -> Layers:
    recipe, toolchain, target = environments.recipe, environments.toolchain, environments.target
    cache, progress = environments.context.cache, environments.context.progress

    recording = fresh_recording(slim, recipe, target.platform, app.files, data, cache, progress) if slim else None
    keep = slim.keep if slim else ()
    recorded = recorded_modules(recording, keep) if recording else set()

    def make_launchers() -> Launchers:
        with progress.step(f"Make the executable with {maker.backend.name}"):
            return maker.launchers()

    # Preparing the dependencies keeps only one core busy at first. A compiler stays in this thread, for Ctrl-C's sake.
    with ThreadPoolExecutor(1) as pool:
        early = None if maker.backend.compiler else pool.submit(make_launchers)
        runtime = pool.submit(runtime_layer, cache, toolchain)
        dependencies = plan_dependencies(environments, own, app, data, recorded)
    structure = import_structure_part(dependencies.part, cache, toolchain)
    launchers, program = early.result() if early else make_launchers(), Part()
    program.add_layer(runtime.result(), "program", "freezer")
    for warning in launchers.requests.warnings:
        progress.warn(warning)

    compiled, uncompiled = Part(), dict[str, str]()
    if maker.backend.compiler:
        compiled, uncompiled = _compile(environments, maker, app, dependencies)
    code, in_libraries = Part(), compiled.imports.compiled.values()
    app.plan(
        code,
        {path for library in in_libraries for path in library.values()},
        target,
        hides_source=recipe.build.hide_source,
    )
    plan = Plan().plus(dependencies.part, structure, program, launchers.part, compiled, code)

    pruned = Counter(dependencies.pruned)
    if recording:
        whole, contents = plan, dependencies.fingerprints()
        plan = apply_slim(
            whole, recording, keep, recipe, contents, dependencies.graph, dependencies.app_imports, progress
        )
        pruned["freezer slim"] = whole.size - plan.size
    native = plan_native_packages(plan, cache, toolchain, progress)
    plan = plan.plus(native.part)
    if target.layout.python_library not in plan.files:
        raise BuildError(
            f"The Python at {toolchain.interpreter.prefix} has no shared library, which the executable needs.",
            'Set [environment] interpreter = "locked", or use a Python that was built with --enable-shared.',
        )

    torch = installed_torch(recipe) or locked_variant(environments.lock, target.platform) or None
    requests = launchers.requests
    variables = {**requests.variables, **default_variables(recipe, torch)}
    start = Start(
        launchers.interpreters, variables, requests.python_options, requests.hooks, native.activation, maker.windowed
    )
    settings = settings_part(plan, recipe, target, app.files, data, dependencies.packages, start)
    shipped_data = Part()
    plan_data(shipped_data, data)
    return Layers(
        plan.plus(settings, shipped_data),
        dependencies,
        native.packages,
        torch,
        _compiled_names(app, plan),
        uncompiled,
        dict(sorted((+pruned).items())),
    )


def _compile(
    environments: Environments, maker: ProgramMaker, app: AppCode, dependencies: PlannedDependencies
) -> tuple[Part, dict[str, str]]:
    """The libraries, and the app's modules that are not in them, with the reasons."""
    libraries = Part()
    with environments.context.progress.step("Compile modules") as step:
        by_value = any(path.endswith(_PICKLERS_BY_VALUE) for path in dependencies.part.files)
        uncompiled = app.uncompiled(environments.recipe, pickles_by_value=by_value)
        for root, sources in sorted(app.to_compile(uncompiled).items()):
            maker.plan_library(libraries, root, OWNER, sources)
        for name, sources in dependencies.to_compile.items():
            step.note(name)
            maker.plan_library(libraries, environments.target.layout.site_packages, name, sources)
        step.note(f"{sum(map(len, libraries.imports.compiled.values()))} compiled")
    return libraries, uncompiled


def _compiled_names(app: AppCode, plan: Plan) -> tuple[str, ...]:
    names = set()
    for library in plan.imports.compiled.values():
        for name, path in library.items():
            names.add(app.files.name_of(path) if path in app.modules else name)
    return tuple(sorted(names))
