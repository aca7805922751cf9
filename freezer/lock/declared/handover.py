"""Handing a project's files to uv."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import tomlkit
from packaging.utils import canonicalize_name

from freezer.base.errors import UsageError
from freezer.base.text import read_text, read_toml
from freezer.lock.declared import pylock
from freezer.lock.declared.indexes import Indexes, declared_indexes
from freezer.lock.declared.pyproject import (
    has_static_dependencies,
    is_pylock,
    is_script,
    lookup,
    table_of,
    uses_poetry,
    uv_sources,
    without_schema,
    workspace_root,
)
from freezer.lock.lockfile import LockedPackage
from freezer.lock.requirements import Need, ProjectFiles, parse_need
from freezer.lock.sources import Sources, as_url
from freezer.lock.uv import Uv
from freezer.source.copies import copy_for_building
from freezer.source.tree import SourceTree

_GENERATED = {"name": "freezer-app", "version": "0"}


@dataclass(frozen=True)
class Handover:
    folder: Path  # where uv runs, and finds its settings
    arguments: tuple[str, ...] = ()  # of `uv pip compile`
    needs: tuple[Need, ...] = ()
    constraints: tuple[Need, ...] = ()
    preferred: tuple[LockedPackage, ...] = ()
    declared: tuple[Need, ...] = ()  # what uv will read in the files, as far as that is known beforehand
    is_complete: bool = False  # it lists every package
    copy: Path | None = None  # of the project's folder, if uv reads that


@without_schema
def hand_over(files: ProjectFiles, scratch: Path, uv: Uv, sources: Sources, tree: SourceTree) -> Handover:
    """`scratch` is an empty folder that lasts as long as the result is used."""
    if is_pylock(files.declaration):
        pins = list(pylock.read_pylock(files.declaration, files.folder, files.extras, files.groups))
        return _complete([need for need, _ in pins], declared_indexes(files), scratch)
    if files.declaration == files.lock:
        _restore_project(files.declaration, scratch)
        pins = _export(files, scratch, scratch, uv, sources)
        return _complete([need for need, _ in pins], Indexes(), scratch)
    table = table_of(files)
    if is_script(files.declaration):
        return _script(files, table, scratch)
    if uses_poetry(files, table):
        from freezer.lock.declared import poetry

        lines = poetry.requirement_lines(files)
        handover = _generated(lines, _index_settings(declared_indexes(files)), scratch)
        return _following(_excluding(handover, table, scratch), list(poetry.locked_pins(files)))
    handover = _project(files, table, scratch, tree)
    if files.lock is None:
        return handover
    return _following(handover, _export(files, handover.copy or files.folder, scratch, uv, sources))


def _project(files: ProjectFiles, table: dict[str, Any], scratch: Path, tree: SourceTree) -> Handover:
    folder, root, copy = files.folder, workspace_root(files.folder), None
    is_built = not has_static_dependencies(table) and ("build-system" in table or _has_setup(folder))
    if not (is_built or "project" in table or files.groups):
        raise UsageError(
            f"{files.declaration} does not list its requirements under [project] dependencies.",
            "List them there, name a dependency group in [environment] groups, or name a requirements.txt.",
        )
    # The project may ask for another uv than freezer's, and [tool.uv.pip] is for the user's own `uv pip` calls.
    unwanted = lookup(table, "tool", "uv").keys() & {"required-version", "pip"}
    project = lookup(table, "project")
    lacking = _GENERATED.keys() - {*project, *project.get("dynamic", ())} if "project" in table else set()
    if is_built or unwanted or lacking or not _is_plain_utf8(folder / "pyproject.toml"):
        copy = copy_for_building(tree, scratch / "project")
        root, folder = copy.joinpath(*[".."] * len(folder.relative_to(root).parts)).resolve(), copy
        for key in unwanted:
            del table["tool"]["uv"][key]
        for key in lacking:  # of no concern to a list of dependencies
            table["project"][key] = _GENERATED[key]
        if table:
            (copy / "pyproject.toml").write_text(tomlkit.dumps(table), encoding="utf-8")
    if is_built and not table and not (folder / "setup.py").exists():
        (folder / "setup.py").write_text("import setuptools\nsetuptools.setup()\n", encoding="utf-8")
    declaration = folder / ("setup.py" if is_built and (folder / "setup.py").exists() else "pyproject.toml")
    arguments = [f"--project={folder}", *(f"--group={name}" for name in files.groups)]
    if is_built or "project" in table:
        arguments += [str(declaration), *(f"--extra={name}" for name in files.extras)]
    optional = lookup(table, "project", "optional-dependencies")
    lines = [
        *lookup(table, "project").get("dependencies", ()),
        *(x for name in files.extras for x in optional.get(name, ())),
    ]
    # A project with no name yet is built anyway, and as a requirement it is then never taken from an index.
    itself = (Need(path=folder),) if is_built and files.is_app and not _name_of(table) else ()
    handover = Handover(root, tuple(arguments), itself, declared=_parsed(lines, files.folder), copy=copy)
    return _excluding(handover, table, scratch) if files.is_app else handover


def _has_setup(folder: Path) -> bool:
    return (folder / "setup.py").is_file() or (folder / "setup.cfg").is_file()


def _is_plain_utf8(path: Path) -> bool:
    return not path.exists() or (
        b"\0" not in (content := path.read_bytes()) and b"\r" not in content.replace(b"\r\n", b"")
    )


def _name_of(table: dict[str, Any]) -> str:
    return str(lookup(table, "project").get("name") or lookup(table, "tool", "poetry").get("name", ""))


def _excluding(handover: Handover, table: dict[str, Any], scratch: Path) -> Handover:
    """A plugin that depends on the project must not bring in the published package of that name."""
    if not _name_of(table):
        return handover
    (scratch / "excluded.txt").write_text(_name_of(table), encoding="utf-8")
    return replace(handover, arguments=(*handover.arguments, f"--excludes={scratch / 'excluded.txt'}"))


def _parsed(lines: Iterable[str], folder: Path) -> tuple[Need, ...]:
    needs = []
    for line in lines:
        with suppress(UsageError):  # uv judges them
            needs.append(parse_need(line, folder, ""))
    return tuple(needs)


def _script(files: ProjectFiles, table: dict[str, Any], scratch: Path) -> Handover:
    """Given the script itself, `uv pip compile` would pass over its sources."""
    settings = lookup(table, "tool", "uv")
    for index in settings.get("index", ()):
        index["url"] = as_url(index["url"], files.folder)
    for key in settings.keys() & {"find-links", "extra-index-url"}:
        settings[key] = [as_url(url, files.folder) for url in settings[key]]
    for _, source in uv_sources(settings):
        if "path" in source:
            source["path"] = str(files.folder / source["path"])
    return _generated(table["project"].get("dependencies", []), settings, scratch)


def _generated(
    lines: Sequence[str], settings: dict[str, Any], scratch: Path, name: str = _GENERATED["name"]
) -> Handover:
    document = {"project": {**_GENERATED, "name": name, "dependencies": lines}, "tool": {"uv": settings}}
    (scratch / "pyproject.toml").write_text(tomlkit.dumps(document), encoding="utf-8")
    return Handover(scratch, ("pyproject.toml",), declared=_parsed(lines, scratch))


def _index_settings(indexes: Indexes) -> dict[str, Any]:
    every = dict.fromkeys([*indexes.searched, *(choices[0] for choices in indexes.pinned.values())])
    names = {index: index.name or f"index-{number}" for number, index in enumerate(every)}
    return {
        "index": [{**one.as_table(), "name": names[one], "explicit": one not in indexes.searched} for one in every],
        "sources": {name: {"index": names[choices[0]]} for name, choices in indexes.pinned.items()},
    }


def _complete(needs: Sequence[Need], indexes: Indexes, scratch: Path) -> Handover:
    """For a lock with no project beside it, which lists every package."""
    handover = _generated(
        [need.line("") for need in needs if not (need.url or need.path)], _index_settings(indexes), scratch
    )
    located = tuple(need for need in needs if need.url or need.path)
    return replace(handover, needs=located, declared=tuple(needs), is_complete=True)


def _restore_project(lock: Path, folder: Path) -> None:
    """uv exports a lock only beside a project of the right name."""
    packages = read_toml(lock).get("package", ())
    names = (package["name"] for package in packages if "." in lookup(package, "source").values())
    (folder / "uv.lock").write_text(read_text(lock), encoding="utf-8")
    _generated([], {}, folder, next(names, _GENERATED["name"]))


def _export(
    files: ProjectFiles, folder: Path, scratch: Path, uv: Uv, sources: Sources
) -> list[tuple[Need, LockedPackage]]:
    assert files.lock is not None
    packages, extras, groups = read_toml(files.lock).get("package", ()), files.extras, files.groups
    if files.lock != files.declaration:
        # A lock that is behind its project lacks the newer ones. Those are resolved afresh, with a warning.
        name = canonicalize_name(_name_of(table_of(files)))
        for own in (package for package in packages if package.get("name") == name):
            extras = tuple(filter(lookup(own, "optional-dependencies").__contains__, extras))
            groups = tuple(filter(lookup(own, "dev-dependencies").__contains__, groups))
    output = scratch / "pylock.export.toml"
    command = ["export", "--frozen", "--quiet", "--no-default-groups", "--no-emit-project", f"--output-file={output}"]
    command += [*(f"--extra={name}" for name in extras), *(f"--group={name}" for name in groups)]
    uv.run([*command, f"--python={sys.executable}"], sources, folder, f"Reading {files.lock}")
    return list(pylock.read_pylock(output, files.folder if folder == scratch else scratch))


def _following(handover: Handover, pins: Sequence[tuple[Need, LockedPackage]]) -> Handover:
    """The project says where each package comes from, and its lock says which version or commit."""
    return replace(
        handover,
        constraints=tuple(need for need, pin in pins if not pin.source),
        preferred=tuple(pin for _, pin in pins),
        declared=(*handover.declared, *(need for need, pin in pins if pin.source)),
    )
