"""Leaves out of a plan what the recipe's slim file does not keep."""

import fnmatch
import hashlib
import json
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from pathlib import Path

from packaging.utils import canonicalize_name

from freezer.base.files import folders_of
from freezer.base.modules import module_name
from freezer.base.progress import Progress
from freezer.base.text import listed
from freezer.build import bytecode
from freezer.build.deps.import_graph import ImportGraph
from freezer.build.deps.stdlib import STDLIB
from freezer.build.imports import Imports
from freezer.build.plan import Part, Plan
from freezer.build.slim.file import OwnedFile, Recording, Used, distributions_in, listed_as, slim_path
from freezer.build.slim.stdlib import parts_used, standard_module, unused_files
from freezer.cache.store import DamagedEntry
from freezer.recipe import Recipe
from freezer.target.layout import pack_path

_LIBRARY = r"[^/]*\.(so(\.\d+)*|dll|pyd)$"
_MODULE = re.compile(r"(\w+/)*\w+\.(py|([\w-]+\.)?(so|pyd))")
_IS_LIBRARY = re.compile(_LIBRARY)
# Metadata, legal texts, and the small scripts that start a wheel's commands: they explain what is missing.
_ALWAYS = re.compile(
    r"\.(dist|egg)-info/|\.pth$|^_internal/code/|(?i:/[^/]*(licen[cs]e|notice|copying)[^/]*$(?<!\.py))"
)
_LARGEST_SCRIPT = 2000
# What a program picks by the machine that it runs on, so that a run here says nothing of it.
_BY_MACHINE = re.compile(
    r"\.(pem|crt|mo)$|/zoneinfo/"  # certificates, translations and time zones
    r"|/plugins/(platform|xcb|wayland|egl|styles/)"  # Qt's display systems
    rf"|(?<![a-z])(lib)?(cuda|cudnn|tensorrt|rocm|vulkan|directml){_LIBRARY}",
    re.IGNORECASE,
)
# One build of a library among several. Another processor needs another, whose name need not show it.
_BY_PROCESSOR = re.compile(
    rf"(?<![a-z])(lib)?(avx|s?sse\d|amx|neon|sve|haswell|skylake|mkl_|ggml-cpu-){_LIBRARY}", re.I
)
_GPU_WHEEL = re.compile(r"(nvidia|cuda)-.*|(pytorch-)?triton.*")


def recorded_modules(recording: Recording, keep: Sequence[str]) -> set[str]:
    """Those that the app is known to import."""
    imported = (path for used in recording.distributions.values() for path in used.imported)
    return {*map(module_name, imported), *keep}


def apply_slim(
    plan: Plan,
    recording: Recording,
    keep: Sequence[str],
    recipe: Recipe,
    contents: Mapping[str, str],
    graph: Callable[[], ImportGraph],
    app_imports: Set[str],
    progress: Progress,
) -> Plan:
    """`contents` has each distribution's fingerprint."""
    name, owned = slim_path(recipe).name, distributions_in(plan.files)
    kept, unmatched = _kept_by_user(keep, owned)
    for entry in unmatched:
        if not parts_used([entry]):
            progress.warn(f"{name} keeps {entry!r}, which is no distribution, module or path of this bundle.")
    # What the backend has taken into a library of its own cannot be split.
    whole: set[str] = {canonicalize_name(each) for each in (*recipe.build.intact, *recording.whole)}
    whole |= {owner for owner in owned if not _sources_are_files(owner, plan)}
    standard = set(recording.standard)
    recorded = _still_true(recording, contents, plan)
    lapsed, dropped = owned.keys() - recorded.keys(), recording.distributions.keys() - owned.keys()
    if lapsed:
        progress.warn(
            f"{listed(sorted(lapsed))} changed since {name} was recorded, so nothing is left out of "
            f"{'it' if len(lapsed) == 1 else 'them'}. Run `freezer slim` again."
        )
    if lapsed or dropped:
        paths, modules = _newly_needed(lapsed, dropped, recording, owned, graph(), app_imports)
        kept, standard, whole = kept | paths, standard | modules, whole | lapsed
    kept.update(path for owner in whole.intersection(owned) for path in owned[owner])

    gone = unused_paths(plan.files, recorded, kept)
    stdlib = [] if STDLIB in whole else [path for path, file in plan.files.items() if file.owner == STDLIB]
    parts = unused_files(stdlib, parts_used({*standard, *keep}))
    gone.update(parts)
    gone -= _needed_libraries(plan, gone)
    # A module that stays although no case imports it needs no bytecode: Python can compile its source.
    imported = {path for used in recorded.values() for path in used.imported}
    idle = {path for paths in owned.values() for path in paths if path not in kept and listed_as(path) not in imported}
    idle.update(path for path in stdlib if standard_module(path) not in standard)
    changes = Part(folders=_listed_folders(gone, recording), imports=_explanations(gone, plan, parts, name, keep))
    for owner in (*owned, STDLIB):
        _shrink_pack(plan, owner, idle, changes)
    return plan.without(gone).plus(changes)


def _still_true(recording: Recording, contents: Mapping[str, str], plan: Plan) -> dict[str, Used]:
    """A wheel for another Python has the same sources, and other names for its extensions and libraries."""
    shipped = set(map(listed_as, plan.files))
    return {
        owner: used
        for owner, used in recording.distributions.items()
        if owner in contents
        and used.contents in (contents[owner], contents[owner].partition("-")[0])
        and all(path in shipped or path.endswith("/") for path in (*used.imported, *used.opened))
    }


def _newly_needed(
    lapsed: Set[str],
    dropped: Set[str],
    recording: Recording,
    owned: Mapping[str, list[str]],
    graph: ImportGraph,
    app_imports: Set[str],
) -> tuple[set[str], set[str]]:
    """The paths of other distributions, and the standard modules, that the changed ones may now lead to."""
    before = {owner: set(map(module_name, used.imported)) for owner, used in recording.distributions.items()}
    added = graph.of(lapsed - before.keys())
    start = added.union(*(before.get(owner, ()) for owner in lapsed))
    known = set(recording.standard).union(*(modules for owner, modules in before.items() if owner not in lapsed))
    if came_or_went := added.union(*(before[owner] for owner in dropped)):
        # Whoever tries to import one of these now takes another branch.
        start |= app_imports
        for name in known & graph.modules.keys():
            if not came_or_went.isdisjoint(imported := graph.modules[name].imports.split()):
                start.update(imported)
    reached = graph.reached_from(start, not_through=known)
    paths = {graph.modules[name].path for name in reached}
    for owner in {graph.owners[name] for name in reached} & owned.keys():  # those modules may open any of its files
        paths.update(path for path in owned[owner] if not path.endswith(".py"))
    return paths, {name for name in reached if graph.owners[name] == STDLIB}


def unused_paths(
    files: Mapping[str, OwnedFile], recorded: Mapping[str, Used], kept: Set[str] = frozenset()
) -> set[str]:
    """The files of the distributions that no case used and that nothing else keeps."""
    owned, staying = distributions_in(files), set(kept)
    by_owner = {owner: {*used.imported, *used.opened} for owner, used in recorded.items()}
    by_any = set[str]().union(*by_owner.values())  # a file that two wheels own is recorded for only one
    for owner, paths in owned.items():
        used = by_owner.get(owner, set())
        in_use = any(not _ALWAYS.search(path) for path in used)
        is_whole = _GPU_WHEEL.fullmatch(owner) or any(map(_BY_PROCESSOR.search, used))
        staying.update(
            path
            for path in paths
            if is_whole
            or listed_as(path) in by_any
            or _ALWAYS.search(path)
            or ("/site-packages/" not in path and files[path].size <= _LARGEST_SCRIPT)
            or (in_use and (_BY_MACHINE.search(path) or _BY_PROCESSOR.search(path)))
        )
    # A folder that lost its __init__.py would still be imported, as an empty namespace package.
    staying.update(f"{folder}/__init__.py" for folder in folders_of(staying))
    return {path for paths in owned.values() for path in paths} - staying


def _kept_by_user(entries: Sequence[str], owned: Mapping[str, list[str]]) -> tuple[set[str], list[str]]:
    """The paths, and the entries that match none."""
    kept, unmatched = set(), []
    for entry in entries:
        path, module = entry.replace("\\", "/").rstrip("/"), entry.replace(".", "/")
        pattern = re.compile("|".join(map(fnmatch.translate, (path, f"{path}/*", f"{module}/*", f"{module}.*"))))
        found = owned.get(canonicalize_name(entry)) or [
            path for paths in owned.values() for path in paths if pattern.match(listed_as(path))
        ]
        kept.update(found)
        unmatched += [] if found else [entry]
    return kept, unmatched


def _sources_are_files(owner: str, plan: Plan) -> bool:
    return (pack_path(owner), False) not in plan.imports.packs and not any(
        path in plan.files and plan.files[path].owner == owner for path in plan.imports.compiled
    )


def _needed_libraries(plan: Plan, gone: Set[str]) -> set[str]:
    """Those of `gone` that the native files which stay are linked with."""
    by_name: dict[str, list[str]] = {}
    for path in gone & plan.binaries.keys():
        by_name.setdefault(posixpath.basename(path).lower(), []).append(path)
    waiting, needed = list(plan.binaries.keys() - gone), set()
    while waiting:
        for name in plan.binaries[waiting.pop()][1].needed:
            found = by_name.pop(name.lower(), [])
            needed.update(found)
            waiting += found
    return needed | {f"{folder}/__init__.py" for folder in folders_of(needed)}


def _explanations(gone: Set[str], plan: Plan, parts: Mapping[str, str], name: str, keep: Sequence[str]) -> Imports:
    """What the runtime is to say when the app reaches something that was left out."""
    remaining, imports = folders_of(plan.files.keys() - gone), Imports()
    for path in sorted(gone):
        line = f"keep = {json.dumps([*keep, parts.get(path, plan.files[path].owner)], ensure_ascii=False)}"
        reason = f"{name} leaves it out of this bundle, since no smoke case used it. To ship it, set {line} there."
        outermost = next((folder for folder in _ancestors(path) if folder not in remaining), path)
        imports.left_out_files[outermost] = reason
        if _IS_LIBRARY.search(path) and not re.search(r"\.(cpython-|abi3|pyd)", path):
            imports.left_out_files[path] = reason  # the loader's error gives only the file's name
        if path in parts or _MODULE.fullmatch(listed_as(path)):
            module = standard_module(outermost) or (parts[path] if path in parts else module_name(listed_as(outermost)))
            # Not optional: `from package import module` would hide the reason of a ModuleNotFoundError.
            imports.left_out.setdefault(module, plan.imports.left_out.get(module, (reason, False)))
    return imports


def _shrink_pack(plan: Plan, owner: str, dropped: Set[str], changes: Part) -> None:
    if planned := plan.files.get(pack_path(owner)):
        content = planned.source if isinstance(planned.source, bytes) else Path(planned.source).read_bytes()
        if planned.cache_entry and hashlib.sha256(content).hexdigest() != planned.sha256:
            raise DamagedEntry(planned.cache_entry)
        code = {path: blob for path, blob in bytecode.unpack(content).items() if path not in dropped}
        changes.add_bytes(pack_path(owner), bytecode.pack(code), planned.layer, owner)


def _listed_folders(gone: Set[str], recording: Recording) -> set[str]:
    """A folder of data that a case only looked at must still be there."""
    looked_at = {path for used in recording.distributions.values() for path in used.opened if path.endswith("/")}
    with_modules = folders_of(path for path in gone if path.endswith(".py"))
    return {folder for folder in folders_of(gone) - with_modules if f"{listed_as(folder)}/" in looked_at}


def _ancestors(path: str) -> Iterator[str]:
    """Outermost first."""
    return (path[: found.start()] for found in re.finditer("/", path))
