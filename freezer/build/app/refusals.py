"""Stops a build where neither shipping a file nor leaving it out is safe, so that the recipe has to say."""

import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from freezer.base.errors import UsageError
from freezer.base.text import listed
from freezer.build.app.files import AppFiles
from freezer.build.app.summary import Summary
from freezer.recipe import Recipe

_IMPORTS_BY_NAME = {"importlib.import_module", "__import__"}


def refuse_undecided(recipe: Recipe, files: AppFiles) -> None:
    if paths := _from_recipe(recipe, files.undecided):
        raise UsageError(
            f"{listed(paths)} seems to hold a secret, and the app may need it.",
            _choice(recipe, paths, "If every customer may read it"),
        )


def _from_recipe(recipe: Recipe, paths: Iterable[Path]) -> list[str]:
    return sorted(Path(os.path.relpath(path, recipe.folder)).as_posix() for path in paths)


def _choice(recipe: Recipe, paths: Sequence[str], to_ship: str) -> str:
    line = json.dumps([*recipe.app.include, *paths], ensure_ascii=False)
    return f"{to_ship}, write under [app]: include = {line}\nIf the app must do without it, name it in exclude."


def refuse_ignored_imports(
    recipe: Recipe, files: AppFiles, reached: Sequence[Summary], shipped: Collection[str]
) -> None:
    """Also where the app does without the module: it would not do the same as here."""
    if not files.ignored:
        return
    names = {command.entry[1] for command in files.commands.values() if command.entry[0] != "script"}
    for module in reached:
        names |= module.imports
        by_name = bool(module.uses & _IMPORTS_BY_NAME)
        named = {text.partition(":")[0] for text in module.mentions if by_name or _names_a_module(text)}
        # "config.json" does not mean config.py, but "generated.messages" can lead into a folder.
        names |= {name for name in named if not files.ignored.get(name.partition(".")[0], Path()).is_file()}
        names |= named & files.ignored.keys()
    found = {path for name in names for path in _ignored_for(name, files, shipped)}
    if paths := _from_recipe(recipe, found):
        raise UsageError(
            f"The app imports {listed(paths)}, which git ignores. What git ignores does not ship.",
            _choice(recipe, paths, "To ship it"),
        )


def _names_a_module(text: str) -> bool:
    """As "shop.settings" and "server:app" do. One word alone is too often something else."""
    return bool(re.fullmatch(r"[\w.]+:\w+|\w+(\.\w+)+", text))


def _ignored_for(name: str, files: AppFiles, shipped: Collection[str]) -> Iterator[Path]:
    parts = name.split(".")
    for count in range(1, len(parts) + 1):
        outer = ".".join(parts[:count])
        path = files.ignored.get(outer)
        if path and outer not in shipped and (path.is_file() or _holds(path, parts[count:])):
            yield path


def _holds(folder: Path, parts: Sequence[str]) -> bool:
    """A folder of outputs is often named like a library, as wandb/ is. No import leads into that one."""
    if (folder / "__init__.py").is_file():
        return True
    if not parts or not parts[0].isidentifier():
        return False
    return (folder / f"{parts[0]}.py").is_file() or _holds(folder / parts[0], parts[1:])
