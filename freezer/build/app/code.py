"""Decides how each of the app's modules ships, as source, bytecode or compiled code, and plans it so."""

import posixpath
import zlib
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path

from freezer.base.errors import UsageError
from freezer.base.modules import is_or_inside
from freezer.base.progress import Progress
from freezer.base.text import decode, listed
from freezer.build import bytecode
from freezer.build.app.files import AppFiles
from freezer.build.app.reading import AppModule
from freezer.build.app.refusals import refuse_ignored_imports, refuse_undecided
from freezer.build.app.source_needs import find_needs, reachable
from freezer.build.app.summary import Summary
from freezer.build.data.damage import refuse_pointers
from freezer.build.plan import Part
from freezer.build.program import Source
from freezer.ml import architectures
from freezer.recipe import Recipe
from freezer.target import Target
from freezer.target.layout import pack_path

OWNER = "app"
PACK = pack_path("@app")  # no distribution has that name


@dataclass(frozen=True)
class AppCode:
    files: AppFiles
    modules: dict[str, AppModule]  # by bundle path
    with_source: dict[str, str]  # reasons, by name
    needs_bytecode: dict[str, str]  # the same
    needs_files: bool = False  # the source that ships may be opened by its path, and not only through its loader

    @classmethod
    def choose(cls, recipe: Recipe, files: AppFiles, read: Mapping[str, AppModule], progress: Progress) -> "AppCode":
        summaries = {module.name: module.summary for module in read.values()}
        starts = [*filter(None, (files.path_of(each.entry) for each in files.commands.values())), *files.named]
        reached = reachable(summaries, map(files.name_of, starts))
        refuse_ignored_imports(recipe, files, [summaries[each] for each in reached], summaries.keys())
        refuse_undecided(recipe, files)
        refuse_pointers(files.others)
        plain = _invalid_that_ship(recipe, read, starts, [summaries[each] for each in reached], progress)
        files = replace(files, others=files.others | plain)
        modules = {path: module for path, module in read.items() if isinstance(module.code, bytes)}
        summaries = {module.name: module.summary for module in modules.values()}
        reached &= summaries.keys()
        needs = find_needs(summaries, jit=recipe.torch.jit, reached=reached)
        arguments = {text for command in recipe.app.all_commands.values() for text in command.args}
        needed = needs.source | {
            module.name: "[app] args names its file"
            for path, module in modules.items()
            if f"{{bundle}}/{path}" in arguments
        }
        needs_files = bool(needed) or any(_lists_sources(summaries[name]) for name in reached)
        if recipe.build.hide_source and recipe.app.ship_source == "auto":
            _refuse_to_ship({name: reason for name, reason in needed.items() if name in reached})
            needed = {}
        return cls(files, modules, _with_source(recipe, set(summaries), needed), needs.bytecode, needs_files)

    @property
    def startup_imports(self) -> tuple[str, ...]:
        return self._imports_at_start(self.files.entry)

    def _imports_at_start(self, entry: tuple[str, str, str]) -> tuple[str, ...]:
        kind, target, _ = entry
        path = self.files.path_of(entry)
        return (target,) if kind == "function" or path is None else tuple(self.modules[path].summary.startup_imports)

    def transformers_names(self) -> set[str]:
        sources = (decode(module.path.read_bytes(), "replace") for module in self.modules.values())
        return {name for source in sources for name in architectures.names_used_in(source)}

    def uncompiled(self, recipe: Recipe, *, pickles_by_value: bool) -> dict[str, str]:
        """The modules that a compiler must not take, and why."""
        reasons, scripts = {}, self._run_as_main()
        for path, module in self.modules.items():
            name, summary = module.name, module.summary
            if name in self.with_source:
                reasons[name] = f"its source ships ({self.with_source[name]})"
            elif any(is_or_inside(name, package) for package in recipe.build.uncompiled):
                reasons[name] = "[build] uncompiled names it"
            elif recipe.build.hide_source:
                continue  # the two below are guesses, and the smoke cases will tell
            elif name in self.needs_bytecode:
                reasons[name] = self.needs_bytecode[name]
            elif pickles_by_value and (summary.has_unnamed_code or (path in scripts and summary.definitions)):
                reasons[name] = "cloudpickle or dill may send its functions to a worker"
        return reasons

    def to_compile(self, uncompiled: Mapping[str, str]) -> dict[str, dict[str, Source]]:
        """By import root, and by path below it."""
        roots: dict[str, dict[str, Source]] = {}
        scripts = self._run_as_main()
        for path, module in self.modules.items():
            if module.name not in uncompiled:
                sources = roots.setdefault(self.files.root_of(path), {})
                relative = module.name.replace(".", "/") + ("/__init__.py" if path.endswith("/__init__.py") else ".py")
                sources[relative] = Source(path, module.path, module.sha256)
                if path in scripts and self._is_named(module.name):
                    # It is run and imported, and each of the two needs globals of its own.
                    sources[f"{relative[:-3]}__run.py"] = sources[relative]
        return roots

    def plan(self, plan: Part, compiled: Set[str], target: Target, *, hides_source: bool) -> None:
        """`compiled` are the paths of the modules that a library holds."""
        code = {path: b"" if path in compiled else module.code for path, module in self.modules.items()}
        plan.add_bytes(PACK, bytecode.pack(code), "program", OWNER)  # type: ignore[arg-type]
        for name, command in self.files.commands.items():
            plan.imports.at_start[name] = self._imports_at_start(command.entry)
        plan.imports.packs.insert(0, (PACK, all(module.name in self.with_source for module in self.modules.values())))
        plan.folders.update(filter(None, map(posixpath.dirname, code)), self.files.folders)
        for path, module in self.modules.items():
            if module.name in self.with_source:
                plan.add_users_file(path, module.path, "program", OWNER)
                plan.imports.checksums[path] = zlib.crc32(module.path.read_bytes())
        for path in sorted(filter(self._run_as_main().__contains__, compiled)) if hides_source else ():
            plan.imports.used_globals[path] = self.modules[path].summary.used_globals
        for path, file in self.files.others.items():
            plan.add_users_file(path, file, "program", OWNER)
            if binary := target.describe_binary(file):
                plan.binaries[path] = (OWNER, binary)

    def _run_as_main(self) -> set[str | None]:
        entries = (command.entry for command in self.files.commands.values())
        return {self.files.path_of(entry) for entry in entries if entry[0] != "function"}

    def _is_named(self, name: str) -> bool:
        """By an import, or in a string such as "app:server"."""
        return any(
            is_or_inside(mention.partition(":")[0], name) and mention != f"{name}.py"
            for module in self.modules.values()
            for mention in module.summary.imports | module.summary.mentions
        )


def ships_all_source(recipe: Recipe) -> bool:
    """Bytecode hides nothing, and any library may read source. So by default only a compiler keeps it back."""
    setting = recipe.app.ship_source
    return setting is True or (setting == "auto" and recipe.build.backend == "pyinstaller")


def _lists_sources(module: Summary) -> bool:
    return "__file__" in module.uses and any(text.endswith(".py") for text in module.mentions)


def _invalid_that_ship(
    recipe: Recipe, read: Mapping[str, AppModule], starts: Sequence[str], reached: Sequence[Summary], progress: Progress
) -> dict[str, Path]:
    """A .py file that does not compile may be a template, or be meant for another Python and imported only there."""
    setting, shipped = recipe.app.ship_source, {}
    for path, module in read.items():
        if isinstance(module.code, bytes):
            continue
        problem = f"{module.path} is not valid Python: {module.code}."
        listing = () if isinstance(setting, bool | str) else setting
        ships = ships_all_source(recipe) or any(is_or_inside(module.name, package) for package in listing)
        may_import = any(is_or_inside(name, module.name) for each in reached for name in each.imports)
        must_import = any(is_or_inside(name, module.name) for each in reached for name in each.startup_imports)
        if path in starts or must_import or (may_import and not ships):
            raise UsageError(problem, "Correct it, or set [environment] python to the version it is written for.")
        if not ships:
            progress.warn(f"{problem} Nothing imports it, so it is left out. With [app] ship-source it would ship.")
            continue
        if may_import:
            progress.warn(f"{problem} It ships as it is, and the app fails if it imports it.")
        shipped[path] = module.path
    return shipped


def _refuse_to_ship(needed: Mapping[str, str]) -> None:
    if needed:
        raise UsageError(
            f"[build] hide-source is set, but these modules need their source: "
            f"{listed([f'{name} ({reason})' for name, reason in sorted(needed.items())])}.",
            "Turn hide-source off, or, if the app works without their source, set [app] ship-source = false.",
        )


def _with_source(recipe: Recipe, names: set[str], needed: dict[str, str]) -> dict[str, str]:
    setting = recipe.app.ship_source
    if ships_all_source(recipe):
        return dict.fromkeys(names, "ship-source")
    if setting == "auto":
        return needed
    if isinstance(setting, bool):
        return {}
    for package in setting:
        if not any(is_or_inside(name, package) for name in names):
            raise UsageError(
                f"[app] ship-source names {package!r}, which is none of the app's modules.",
                "Give dotted module names; dependencies keep their source anyway.",
            )
    return {name: "ship-source" for name in names if any(is_or_inside(name, package) for package in setting)}
