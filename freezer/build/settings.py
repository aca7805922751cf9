"""Works out what the launcher and the runtime are told about this app. runtime/settings.py has the form."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from freezer.build import bytecode
from freezer.build.app.files import AppFiles
from freezer.build.data.files import FoundData
from freezer.build.imports import Imports
from freezer.build.plan import Part, Plan
from freezer.manifest.model import Package
from freezer.python.conda_activation import PREFIX, CondaActivation, declared_variables
from freezer.recipe import Recipe
from freezer.runtime.settings import Command, Data, Launch, Settings
from freezer.target import Target
from freezer.target.layout import INTERNAL, LAUNCH_SETTINGS, SETTINGS

_CPP_LIBRARIES = (f"{INTERNAL}/libstdc++.so.6", f"{INTERNAL}/lib/libstdc++.so.6")


@dataclass(frozen=True)
class Start:
    """What the rest of the build asks of the app's start."""

    interpreters: Mapping[str, str]  # by executable
    variables: Mapping[str, str] = field(default_factory=dict)  # the caller's win
    python_options: Sequence[str] = ()
    hooks: Sequence[str] = ()  # scripts of the bundle that run before the entry
    activation: CondaActivation | None = None
    windowed: Sequence[str] = ()  # the executables that open no console


def settings_part(
    plan: Plan,
    recipe: Recipe,
    target: Target,
    app: AppFiles,
    data: Sequence[FoundData],
    packages: Sequence[Package],
    start: Start,
) -> Part:
    """`plan` has everything but the data."""
    imports = plan.imports
    commands = dict(_commands(recipe, target, app, imports, start))
    settings = Settings(
        name=recipe.app.name,
        version=recipe.app.version,
        packages=" ".join(f"{package.name}=={package.version}" for package in packages),
        commands=commands,
        data=tuple(map(_data, data)),
        cwd=recipe.app.cwd,
        own_names=_own_names(plan, app, data, commands) if recipe.app.cwd == "both" else (),
        fast_exit=recipe.app.fast_exit,
        hide_source=recipe.build.hide_source,
        hooks=tuple(start.hooks),
        preload=recipe.app.preload,
        holds_prefix=start.activation is not None and target.system.has_run_paths,
        cpp_library=_cpp_library(plan),
        import_roots=tuple(root for root in app.roots if root != target.layout.site_packages),
        moved=app.moved,
        packs=tuple(imports.packs),
        checksums=imports.checksums,
        compiled=imports.compiled,
        used_globals=imports.used_globals,
        on_import=imports.on_import,
        left_out=imports.left_out,
        left_out_names=imports.left_out_names,
        left_out_files=imports.left_out_files,
    )
    fields = vars(settings) | {
        "commands": {name: asdict(command) for name, command in commands.items()},
        "data": tuple(map(asdict, settings.data)),
    }
    part = Part()
    part.add_bytes(SETTINGS, bytecode.dump(fields), "program", "freezer")
    part.add_bytes(LAUNCH_SETTINGS, bytecode.dump(vars(_launch(recipe, target, start))), "program", "freezer")
    return part


def _launch(recipe: Recipe, target: Target, start: Start) -> Launch:
    commands, conda = recipe.app.all_commands, start.activation or CondaActivation()
    recipes = target.system.launch_variables(start.variables)
    search_paths = {name: tuple(f"{INTERNAL}/{each}" for each in paths) for name, paths in conda.search_paths.items()}
    programs = (target.layout.scripts, *target.system.program_folders, *search_paths.get("PATH", ()))
    return Launch(
        name=recipe.app.name,
        interpreters={name: start.interpreters[name] for name in map(target.executable, commands)},
        windowed=tuple(start.windowed),
        python_options=tuple(start.python_options),
        defaults=_in_bundle(conda.defaults) | recipes,
        overrides={name: value for name, value in _in_bundle(conda.variables).items() if name not in recipes},
        search_paths=search_paths | {"PATH": tuple(dict.fromkeys(programs))},
    )


def _in_bundle(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value.replace(PREFIX, f"{{bundle}}/{INTERNAL}") for name, value in variables.items()}


def _commands(
    recipe: Recipe, target: Target, app: AppFiles, imports: Imports, start: Start
) -> Iterator[tuple[str, Command]]:
    for name, written in recipe.app.all_commands.items():
        found, at_start = app.commands[name], tuple(imports.at_start.get(name, ()))
        executable = target.executable(name)
        yield executable, Command(*found.entry, found.roots, written.args, at_start, executable in start.windowed)


def _data(found: FoundData) -> Data:
    item = found.item
    return Data(item.target, item.env, item.writable, item.optional, item.home, item.hub, item.revision, found.commit)


def _own_names(plan: Plan, app: AppFiles, data: Sequence[FoundData], executables: Iterable[str]) -> tuple[str, ...]:
    """Not a folder with only a .gitkeep, which is for output, nor a model that is loaded by its id."""
    files = [path for path in (*app.modules, *plan.files) if not path.endswith(("/.gitkeep", "/.gitignore", "/.keep"))]
    targets = [found.item.target for found in data if found.item.target != found.item.hub]
    written = {new: old for old, new in app.moved.items()}
    tops = {path.partition("/")[0] for path in (*files, *targets)} - {INTERNAL, *executables}
    return tuple(sorted(written.get(top, top) for top in tops))


def _cpp_library(plan: Plan) -> tuple[str, int] | None:
    """The newest version of its symbols, GLIBCXX_3.4.33 for one, has the number of its release."""
    for path in filter(plan.files.__contains__, _CPP_LIBRARIES):
        source = plan.files[path].source
        content = source if isinstance(source, bytes) else Path(source).read_bytes()
        return path, max(map(int, re.findall(rb"GLIBCXX_3\.4\.(\d+)", content)), default=0)
    return None


def default_variables(recipe: Recipe, torch_variant: str | None = None) -> dict[str, str]:
    variables = {}
    if not recipe.torch.jit:
        variables["PYTORCH_JIT"] = "0"
    if torch_variant not in (None, "", "cpu") and not recipe.build.headers:
        # Or some eager operators go through Triton, which needs a C compiler and Python.h where the app runs.
        variables["TORCH_DISABLE_NATIVE_JIT"] = "1"
    offline = recipe.transformers.offline
    if offline or (offline is None and any(item.hub for item in recipe.data)):
        variables["HF_HUB_OFFLINE"] = "1"
    return variables | declared_variables(recipe) | recipe.app.env
