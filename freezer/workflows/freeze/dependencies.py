"""Makes or finds the layers of the interpreter and of each distribution."""

import re
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from freezer.base.progress import Progress
from freezer.base.text import listed
from freezer.build.app.code import OWNER, AppCode
from freezer.build.backends import backend_named
from freezer.build.data.files import FoundData
from freezer.build.deps import pruning
from freezer.build.deps.dependencies import Dependencies, embedded_wheels, require_known, shipped_wheels
from freezer.build.deps.import_graph import ImportGraph
from freezer.build.deps.packs import make_packs
from freezer.build.deps.selection import TEST_RUNNERS, Needs, import_graph, read_needs, select
from freezer.build.deps.stdlib import OPTIONAL_PARTS, STDLIB, StdlibFacts, stdlib_layer
from freezer.build.deps.wheels import Wheel, WheelMaker
from freezer.build.plan import Part
from freezer.build.program import Source
from freezer.build.slim.freshness import contents_fingerprint
from freezer.cache.layer import Layer
from freezer.manifest.model import Package
from freezer.ml import architectures
from freezer.python.app_project import BuiltProject
from freezer.recipe import Recipe
from freezer.recipe.values import is_script
from freezer.source.secrets import without_secrets
from freezer.workflows.freeze.environments import Environments

_UNRECORDED = "unrecorded-files"


@dataclass(frozen=True)
class PlannedDependencies:
    part: Part
    packages: tuple[Package, ...]
    modules: frozenset[str]  # the top-level ones
    to_compile: dict[str, dict[str, Source]]
    pruned: dict[str, int]
    stdlib: Layer[StdlibFacts]
    wheels: dict[str, Wheel]  # those that ship
    app_imports: frozenset[str]

    def fingerprints(self) -> dict[str, str]:
        return {name: contents_fingerprint(wheel) for name, wheel in self.wheels.items()}

    def graph(self) -> ImportGraph:
        return import_graph(self.wheels, self.stdlib)


def plan_dependencies(
    environments: Environments,
    own: BuiltProject | None,
    app: AppCode,
    data: Sequence[FoundData],
    recorded: Collection[str],
) -> PlannedDependencies:
    """`recorded` are modules that the app is known to import."""
    recipe, toolchain, requested = environments.recipe, environments.toolchain, environments.packages
    cache, progress, build = environments.context.cache, environments.context.progress, recipe.build
    require_known("intact", build.intact, [STDLIB, *(each.name for each in requested), *([own.name] if own else [])])
    intact = frozenset[str](map(canonicalize_name, build.intact))
    rules = pruning.load_rules(with_headers=build.headers)
    maker = WheelMaker(cache, toolchain, rules, intact, lambda: environments.app)
    stdlib, made = _make_layers(environments, maker, app, data)
    for warning in _idle_settings(recipe, made, app):
        progress.warn(warning)
    wheels = shipped_wheels(made, build)
    whole = intact | embedded_wheels(made, build)
    wheels |= _loose_wheels(environments, maker, own, app.files.from_wheel)

    needs = _needs(recipe, app, data, recorded, wheels, pruning.words_of(rules), whole | {_UNRECORDED}, intact)
    with progress.step("Byte-compile what the app can import") as step:
        selection = select(cache, stdlib, wheels, needs, rules)
        packs = make_packs(cache, toolchain, wheels, selection.to_compile, step)

    compiles = backend_named(build.backend).compiler is not None
    planned = Dependencies(toolchain.target, build, compiles, {STDLIB: stdlib, **packs}, selection.unused)
    planned.add_stdlib(stdlib)
    for name in sorted(made.keys() - wheels.keys()):
        planned.note_excluded(made[name])
    for name, wheel in wheels.items():
        if own and name == own.name:
            planned.add(name, wheel, "program", OWNER)
        else:
            planned.add(name, wheel, "dependencies", name)
    for warning in planned.warnings():
        progress.warn(warning)
    packages = (Package(each.name, each.version, made[each.name].facts.modules) for each in requested)
    return PlannedDependencies(
        planned.part,
        tuple(sorted((each for each in packages if each.name in wheels), key=lambda package: package.name)),
        frozenset(planned.modules),
        planned.to_compile,
        dict(planned.pruned),
        stdlib,
        wheels,
        needs.imports | needs.packages,
    )


def _idle_settings(recipe: Recipe, wheels: Mapping[str, Wheel], app: AppCode) -> Iterator[str]:
    """They are no error, since another platform or variant may have what they name."""
    tops = {top for wheel in wheels.values() for top in wheel.facts.modules}
    tops |= {module.name.partition(".")[0] for module in app.modules.values()} | sys.stdlib_module_names
    for key, names in (("exclude", recipe.build.exclude), ("uncompiled", recipe.build.uncompiled)):
        no_modules = (name for name in names if name.partition(".")[0] not in tops)
        if idle := [name for name in no_modules if canonicalize_name(name) not in wheels]:
            yield f"[build] {key} has no effect for {listed(idle)}: this bundle has no such module or distribution."
    if recipe.transformers.models != "all" and "transformers" not in wheels:
        yield "[transformers] models has no effect, since transformers is not among the requirements."


def _make_layers(
    environments: Environments, maker: WheelMaker, app: AppCode, data: Sequence[FoundData]
) -> tuple[Layer[StdlibFacts], dict[str, Wheel]]:
    recipe, toolchain, progress = environments.recipe, environments.toolchain, environments.context.progress
    request = None
    if any(package.name == "transformers" for package in environments.packages):
        request = _architectures(recipe.transformers.models, app, data, progress)

    def prepare_python() -> Layer[StdlibFacts]:
        with progress.step(f"Prepare Python {toolchain.interpreter.version}"):
            return stdlib_layer(maker.cache, toolchain, with_headers=recipe.build.headers)

    with ThreadPoolExecutor(1) as pool:
        stdlib = pool.submit(prepare_python)
        with progress.step("Prepare the dependencies") as step:
            made = maker.make_all(environments.packages, request, step)
            step.note(f"{len(made)} distributions")
    return stdlib.result(), made


def _loose_wheels(
    environments: Environments, maker: WheelMaker, own: BuiltProject | None, from_wheel: Set[str]
) -> dict[str, Wheel]:
    wheels, use = {}, environments.recipe.environment.use
    unrecorded = environments.app.unrecorded_files() if use else []
    kept, warnings = without_secrets({file.path: file.source for file in unrecorded}, (), "give it a [[data]] entry")
    if kept:
        wheels[_UNRECORDED] = maker.make_loose(_UNRECORDED, [file for file in unrecorded if file.path in kept])
        warnings.append(f"No distribution in {use} lists {listed(list(kept))}. They ship as they are.")
    for warning in warnings:
        environments.context.progress.warn(warning)
    if own:
        # Its modules are the app's own. The rest, such as extensions and metadata, ships like a dependency's.
        modules = sorted(path for path in from_wheel if path.endswith(".py"))
        others = [file for file in own.files if file.path not in from_wheel]
        wheels[own.name] = maker.make_loose(own.name, others, modules)
    return wheels


def _needs(
    recipe: Recipe,
    app: AppCode,
    data: Sequence[FoundData],
    recorded: Collection[str],
    wheels: Mapping[str, Wheel],
    words: Collection[str],
    whole: frozenset[str],
    intact: frozenset[str],
) -> Needs:
    in_data = [Path(source) for found in data for path, source in found.files.items() if path.endswith(".py")]
    imports, strings, found = read_needs([*app.files.modules.values(), *in_data], set(words))
    for command in recipe.app.all_commands.values():
        strings.update(word.partition(":")[0] for word in (command.entry, *command.args))
        if not is_script(command.entry):  # a requirement's command may import any of its package
            imports.add(command.entry.partition(":")[0])
            strings.add(command.entry.partition(":")[0].partition(".")[0])
    imports.update(recipe.app.preload, recorded)
    for argument in backend_named(recipe.build.backend).arguments(recipe.build):  # such as --hidden-import=tkinter
        imports.update(re.split("[=,]", argument))
    # Only what could count, so that most edits leave the selection's key as it is.
    tops = {top for wheel in wheels.values() for top in wheel.facts.modules}
    standard = {name for part in OPTIONAL_PARTS for name in (*part.modules, *part.used_by)} | TEST_RUNNERS
    known = tops | standard
    return Needs(
        frozenset(name for name in imports if name.partition(".")[0] in known),
        frozenset(name for name in strings if name.partition(".")[0] in tops),
        frozenset(found),
        whole,
        intact,
    )


def _architectures(
    models: str | Sequence[str], app: AppCode, data: Sequence[FoundData], progress: Progress
) -> architectures.Request | None:
    if models == "all":
        return None
    if models != "auto":
        return architectures.Request(tuple(sorted(models)), ())
    named = {name for found in data for name in architectures.names_in_data(found.files)}
    if not named:
        progress.warn('[transformers] models is "auto", but the data names no model, so all of them ship.')
        return None
    return architectures.Request((), tuple(sorted(named | app.transformers_names())))
