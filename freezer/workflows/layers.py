"""Makes or finds each layer, and plans the bundle that they add up to."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name

from freezer.base.errors import BuildError
from freezer.base.text import listed
from freezer.base.version import __version__
from freezer.build.app.code import OWNER, AppCode
from freezer.build.app.files import AppFiles, find_app_files, is_project_module
from freezer.build.app.leaks import check_source
from freezer.build.backends import backend_named
from freezer.build.backends.appearance import Appearance
from freezer.build.data.files import FoundData, plan_data
from freezer.build.deps import pruning
from freezer.build.deps.dependencies import STDLIB, Dependencies, require_known
from freezer.build.deps.stdlib import stdlib_layer
from freezer.build.deps.system_libraries import plan_native_packages
from freezer.build.deps.wheels import WheelMaker
from freezer.build.plan import Plan
from freezer.build.program import ProgramMaker
from freezer.build.runtime import runtime_layer
from freezer.build.settings import Imports, default_variables, plan_settings, ships_headers
from freezer.build.slim import Slim, apply_slim
from freezer.cache.layer import Layer
from freezer.lock.torch import locked_variant
from freezer.manifest.model import CondaPackage, Package
from freezer.ml import architectures
from freezer.ml.torch_build import installed_torch
from freezer.workflows.project import Project

_PICKLERS_BY_VALUE = ("/cloudpickle/__init__.py", "/dill/__init__.py")
_UNRECORDED = "unrecorded-files"


@dataclass(frozen=True)
class Layers:
    plan: Plan
    packages: tuple[Package, ...]
    modules: set[str]  # the top-level ones, of every distribution
    conda_packages: tuple[CondaPackage, ...]
    torch: str | None
    compiled: tuple[str, ...]
    uncompiled: dict[str, str]
    pruned: dict[str, int]


def toolchain_versions(project: Project) -> dict[str, str]:
    """Everything besides the wheels that decides a bundle's bytes."""
    backend, toolchain = project.recipe.build.backend, project.toolchain
    pins = {tool.name: tool.version for tool in project.lock.tools}
    commands = {"distlib": metadata.version("distlib")} if toolchain.target.is_windows else {}
    return {
        "freezer": __version__,
        **{name: pins[name] for name in ("pyinstaller", backend)},
        **toolchain.versions,
        **commands,
    }


def app_files(project: Project, bundle: Path) -> AppFiles:
    own = project.app_project
    installed = {file.path: own.originals.get(file.path, file.source) for file in own.files} if own else {}
    return find_app_files(project.recipe, bundle.parent, [project.cache.root], installed, project.toolchain.target)


def program_maker(project: Project, log: Callable[[str], None]) -> ProgramMaker:
    recipe, backend = project.recipe, backend_named(project.recipe.build.backend)
    return ProgramMaker(
        project.cache,
        backend,
        project.toolchain,
        project.lock.tools,
        project.tools,
        project.bootloaders,
        recipe.folder,
        backend.arguments(recipe.build),
        log,
        Appearance.of(recipe) if project.toolchain.target.is_windows else None,
    )


def make_layers(
    project: Project, maker: ProgramMaker, app: AppCode, data: list[FoundData], slim: Slim | None
) -> Layers:
    recipe, cache, toolchain, progress = project.recipe, project.cache, project.toolchain, project.progress
    target, plan, imports = toolchain.target, Plan(for_windows=toolchain.target.is_windows), Imports()

    dependencies = Dependencies(plan, imports, target.layout, recipe.build, maker.backend.compiler is not None)
    packages = _plan_dependencies(project, dependencies, _architectures(project, app, data))
    plan.add_layer(runtime_layer(cache, toolchain), "program", "freezer")

    with progress.step(f"Make the executable with {maker.backend.name}"):
        launcher = maker.launcher()
        maker.plan_launchers(plan, launcher, app.files.commands)
    for warning in (*dependencies.warnings(), *launcher.facts["warnings"]):
        progress.warn(warning)

    uncompiled = {}
    if maker.backend.compiler:
        with progress.step("Compile modules") as step:
            by_value = any(path.endswith(_PICKLERS_BY_VALUE) for path in plan.files)
            uncompiled = app.uncompiled(recipe, pickles_by_value=by_value)
            for root, sources in sorted(app.to_compile(uncompiled).items()):
                maker.plan_library(plan, imports, root, OWNER, sources)
            for name, sources in dependencies.to_compile.items():
                step.note(name)
                maker.plan_library(plan, imports, target.layout.site_packages, name, sources)
            step.note(f"{sum(map(len, imports.compiled.values()))} compiled")
    app.plan(plan, imports, target, hides_source=recipe.build.hide_source)
    compiled = {
        app.files.name_of(path) if path in app.modules else name
        for each in imports.compiled.values()
        for name, path in each.items()
    }

    if slim:
        dependencies.pruned["freezer slim"] = apply_slim(slim, plan, imports, recipe, app.files, target, progress)
    conda_packages = plan_native_packages(plan, cache, toolchain, progress)
    if target.layout.python_library not in plan.files:
        raise BuildError(
            f"The Python at {toolchain.interpreter.prefix} has no shared library, which the executable needs.",
            'Set [environment] interpreter = "locked", or use a Python that was built with --enable-shared.',
        )
    if maker.appearance:
        maker.plan_interpreter(plan)

    torch = installed_torch(recipe) or locked_variant(project.lock, project.toolchain.target.platform) or None
    variables = default_variables(recipe, torch)
    plan_settings(plan, recipe, target, app.files, imports, data, packages, variables, launcher.facts)
    plan_data(plan, data)
    return Layers(
        plan,
        packages,
        dependencies.modules,
        conda_packages,
        torch,
        tuple(sorted(compiled)),
        uncompiled,
        dict(sorted((+dependencies.pruned).items())),
    )


def check_leaks(project: Project, plan: Plan, app: AppCode) -> None:
    """For a finished plan."""
    from_index = {pin.name for pin in project.lock.packages if not pin.source}
    check_source(plan, app, project.recipe, {STDLIB, "system", "freezer", *from_index}, project.progress)


def _plan_dependencies(
    project: Project, dependencies: Dependencies, request: architectures.Request | None
) -> tuple[Package, ...]:
    recipe, cache, toolchain, progress = project.recipe, project.cache, project.toolchain, project.progress
    own, with_headers = project.app_project, ships_headers(recipe)
    require_known("intact", recipe.build.intact, [each.name for each in project.packages] + ([own.name] if own else []))
    intact = {canonicalize_name(name) for name in recipe.build.intact}
    rules = pruning.load_rules(with_headers=with_headers)
    wheels = WheelMaker(cache, toolchain, rules, intact, lambda: project.environment)

    def prepare_python() -> Layer:
        with progress.step(f"Prepare Python {toolchain.interpreter.version}"):
            return stdlib_layer(cache, toolchain, with_headers=with_headers)

    with ThreadPoolExecutor(1) as pool:
        stdlib = pool.submit(prepare_python)
        with progress.step("Prepare the dependencies") as step:
            made = wheels.make_all(project.packages, request, step)
            step.note(f"{len(made)} distributions")
    dependencies.add_all(stdlib.result(), made)
    if recipe.environment.use and (loose := project.environment.unrecorded_files()):
        dependencies.add(_UNRECORDED, wheels.make_loose(_UNRECORDED, loose), "dependencies")
        names = listed([file.path for file in loose])
        progress.warn(f"No distribution in {recipe.environment.use} lists {names}. They ship as they are.")
    packages = [
        Package(package.name, package.version, tuple(made[package.name].facts["modules"]))
        for package in project.packages
        if package.name in dependencies.shipped
    ]
    if own:
        # Its modules are the app's own. The rest, such as extensions and metadata, ships like a dependency's.
        modules = [file.path for file in own.files if is_project_module(file.path)]
        layer = wheels.make_loose(own.name, [file for file in own.files if not is_project_module(file.path)], modules)
        dependencies.add(own.name, layer, "program", OWNER)
    return tuple(sorted(packages, key=lambda package: package.name))


def _architectures(project: Project, app: AppCode, data: list[FoundData]) -> architectures.Request | None:
    models = project.recipe.transformers.models
    if models == "all" or not any(package.name == "transformers" for package in project.packages):
        return None
    if models != "auto":
        return architectures.Request(tuple(sorted(models)), ())
    named = {name for found in data for name in architectures.names_in_data(found.files)}
    if not named:
        project.progress.warn('[transformers] models is "auto", but the data names no model, so all of them ship.')
        return None
    return architectures.Request((), tuple(sorted(named | app.transformers_names())))
