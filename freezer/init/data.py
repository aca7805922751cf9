"""Decides which folders, files and hub models go beside the executable."""

import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from freezer.base.files import is_within
from freezer.init.code import Code
from freezer.init.draft import DataEntry, Draft
from freezer.init.mentions import Mentions, NamedPath
from freezer.init.packages import fits, known
from freezer.init.pasted_paths import matches, relative_to
from freezer.manifest.markers import is_generated
from freezer.recipe.values import is_python_file, leads_outside

_HEAVY_BYTES = 10_000_000
_MOST_GUESSES = 5
_PLACEHOLDERS = {".gitkeep", ".gitignore", ".keep"}


def is_empty_folder(path: Path) -> bool:
    return os.path.isdir(path) and set(os.listdir(path)) <= _PLACEHOLDERS


def in_package(code: Code, path: Path) -> bool:
    """Such data ships with the package."""
    folders = (folder for folder in (path, *path.parents) if code.base in folder.parents)
    return any(os.path.isfile(folder / "__init__.py") for folder in folders)


def follow_the_script(draft: Draft, code: Code, mentions: Mentions) -> None:
    """Nuitka and PyInstaller move the script to the top of the bundle. Here it keeps its folder, so its data moves."""
    home = relative_to(code.base, code.start.parent)
    for entry in draft.data:
        moved = posixpath.normpath(f"{home}/{entry.target}")
        from_file = any(not named.from_cwd and is_within(named.fixed, moved) for named in mentions.paths)
        if from_file and not any(is_within(named.fixed, entry.target) for named in mentions.paths):
            entry.target = entry.target if draft.data_holding(moved) else moved


def add_named_paths(draft: Draft, folder: Path, code: Code, mentions: Mentions) -> None:
    for named in mentions.paths:
        if leads_outside(named.path):
            if not named.is_written and named.fixed.strip("./") and os.path.exists(code.base / named.fixed):
                draft.note(f"{named.where} names {named.path}, which is outside the app's folder and does not ship.")
            continue
        is_shipped = draft.data_holding(named.fixed) or any(
            named.fixed and is_within(entry.target, named.fixed) and entry.source != entry.target
            for entry in draft.data
        )
        if (is_shipped or _add_existing(draft, folder, code, named)) and named.from_cwd:
            why = f"{named.where} opens {named.path} relative to the working folder"
            draft.note('With cwd = "bundle", a relative path that a user gives the app starts in the bundle too.')
            draft.put("app.cwd", "bundle", draft.comments.get("app.cwd") or why)
    for named in mentions.paths:
        lands_in_bundle = not named.from_cwd or "app.cwd" in draft.values
        if named.is_written and lands_in_bundle and not leads_outside(named.path):
            _make_writable(draft, folder, code, named)


def _add_existing(draft: Draft, folder: Path, code: Code, named: NamedPath) -> bool:
    """Whether the bundle will hold what the path names."""
    # A script in a subfolder is often started from there.
    origins = [folder, code.start.parent] if named.from_cwd else [code.base]
    origins = origins[:1] if in_package(code, code.start) else origins
    if named.fixed:
        return any(_add_path(draft, folder, code, origin, named) for origin in origins)
    # A name that only a run would tell may fit files that have nothing to do with the app.
    if not named.is_written and re.search(r"\w", named.path):
        for found in matches(origins[0], named.path)[:_MOST_GUESSES]:
            if not is_python_file(found) and not in_package(code, origins[0] / found):
                why = f"{named.where} may read this, as {named.path}"
                draft.add_data(DataEntry(found, why, relative_to(folder, origins[0] / found), is_guess=True))
    return False


def _add_path(draft: Draft, folder: Path, code: Code, origin: Path, named: NamedPath) -> bool:
    # The whole folder ships, since a file that the code names often has companions that it does not.
    target = _outermost_without_code(code, origin, named.fixed)
    path = origin / target
    if not target or not os.path.exists(path) or is_python_file(target) or (named.is_written and path.is_file()):
        return False
    if in_package(code, path) and origin == code.base:
        return True
    if path.name.startswith(".") or _belongs_to_another(path):
        draft.note(f"{named.where} names {target}, which was left out: it may hold secrets or another program.")
        return False
    entry = DataEntry(target, f"named in {named.where}", relative_to(folder, path), writable=is_empty_folder(path))
    return draft.add_data(entry) or draft.data_holding(target) is not None


def _outermost_without_code(code: Code, origin: Path, relative: str) -> str:
    parts = relative.split("/")
    starts = ("/".join(parts[:count]) for count in range(1, len(parts) + 1))
    return next((start for start in starts if not code.lies_in(origin / start)), "")


def _make_writable(draft: Draft, folder: Path, code: Code, named: NamedPath) -> None:
    why = f"written to in {named.where}"
    holder = draft.data_holding(named.fixed)
    if not holder:
        target = _outermost_without_code(code, code.base, named.fixed) if named.fixed else ""
        path = code.base / target
        is_folder = os.path.isdir(path) or target != named.path or not posixpath.splitext(target)[1]
        if target and is_folder and not path.name.startswith(".") and not in_package(code, path):
            draft.add_data(DataEntry(target, why, relative_to(folder, path), writable=True))
        else:
            draft.note(f"{named.where} writes {named.path} into the bundle, which may be read-only where it is used.")
    elif holder.source and not holder.writable:
        # A writable target ships twice, so it is as small as can be.
        inner = named.fixed[len(holder.target) :]
        while inner and not os.path.isdir(folder / (holder.source + inner)):
            inner = inner.rpartition("/")[0]
        if not (inner and draft.add_data(DataEntry(holder.target + inner, why, holder.source + inner, writable=True))):
            holder.writable, holder.why = True, why


def add_models(draft: Draft, folder: Path, mentions: Mentions) -> None:
    local = {entry.target.split("/")[0] for entry in draft.data}
    for model in mentions.models:
        top = model.written_as.split("/")[0]
        is_local = top in local or os.path.exists(folder / model.written_as) or mentions.writes_in(top)
        if is_local:
            continue
        same = [other for other in mentions.models if other.hub == model.hub]
        if fits(top, known("not-organisations")):
            draft.note(f"{model.where} loads {model.written_as}, which does not exist yet: add it as [[data]].")
        elif any(other.has_own_cache for other in same):
            draft.note(f"{model.hub} does not ship, since the code downloads it to a folder of its own choice.")
        else:
            files = sorted({other.file for other in same}) if all(other.file for other in same) else []
            why = f"named in {model.where}; the build fetches it"
            draft.add_data(DataEntry(model.hub, why, hub=model.hub, revision=model.revision, files=files))
    if mentions.unknown_models:
        lines = ", ".join(mentions.unknown_models)
        draft.note(f"Only a run would tell which model is loaded at {lines}: add it as [[data]] if it should ship.")


def heavy_folders(draft: Draft, folder: Path, code: Code) -> Iterator[str]:
    """Those with weights or many bytes, of which nothing ships yet."""
    sources = [entry.source for entry in draft.data if entry.source]
    for path in sorted(folder.iterdir()):
        if not path.is_dir() or fits(path.name, known("clutter")) or code.lies_in(path) or in_package(code, path):
            continue
        is_taken = any(is_within(source, path.name) for source in sources)
        if not is_taken and not _belongs_to_another(path) and _is_heavy(path):
            yield path.name


def _belongs_to_another(folder: Path) -> bool:
    return is_generated(folder) or os.path.exists(folder / "recipe.toml")


def _is_heavy(folder: Path) -> bool:
    size = 0
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            size += path.stat().st_size if path.is_file() else 0
            if size >= _HEAVY_BYTES or path.suffix in known("weights"):
                return True
    return False
