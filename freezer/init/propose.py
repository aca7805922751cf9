"""Puts together what the project, its code and an earlier command tell."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from freezer.init.code import Code, read_code
from freezer.init.command import parse_command
from freezer.init.data import add_models, add_named_paths, follow_the_script, heavy_folders
from freezer.init.dependencies import add_dependencies
from freezer.init.draft import DataEntry, Draft
from freezer.init.entry import declared_scripts, find_entry, named_entry, read_pyproject, table_at
from freezer.init.mentions import find_mentions
from freezer.init.translate import translate
from freezer.recipe.values import is_script

_SAYS_NOTHING = ("app", "main", "__main__", "cli", "run")
_LONGEST_NAME = 50


def propose(folder: Path, given_entry: str | None, command_line: str | None) -> Draft:
    command = None if command_line is None else parse_command(command_line)
    pyproject = read_pyproject(folder)
    given = given_entry or (command.entry if command else None)
    entry = named_entry(folder, pyproject, given) if given else find_entry(folder, pyproject)
    hidden = [name for value in (command.values_for("hidden_import") if command else ()) for name in value.split(",")]
    code = read_code(folder, entry, (name for name in hidden if re.fullmatch(r"\w+(\.\w+)*", name)))
    mentions = find_mentions(code)

    draft = Draft()
    if version := table_at(pyproject, "project").get("version"):
        draft.put("app.version", version)
    draft.put("app.entry", entry)
    if command:
        translate(command, draft, folder, code, mentions)
        follow_the_script(draft, code, mentions)
    add_dependencies(draft, folder, code, pyproject)
    add_named_paths(draft, folder, code, mentions)
    add_models(draft, folder, mentions)
    for name in list(heavy_folders(draft, folder, code)):
        if command:
            draft.note(f"{name} is heavy, but neither the command nor the code names it, so it does not ship.")
        elif draft.add_data(DataEntry(name, "heavy; remove this if the app does not need it", name)):
            draft.note(f"{name} ships because it is heavy, though the code does not name it.")
    _name_app(draft, folder, entry, pyproject, keeps_stem=command is not None)
    _note_code(draft, code)
    return draft


def _name_app(draft: Draft, folder: Path, entry: str, pyproject: Mapping[str, Any], *, keeps_stem: bool) -> None:
    """`keeps_stem` is for an executable that is already known by its script's name."""
    stem = Path(entry).stem if is_script(entry) else re.split(r"[.:]", entry)[0]
    wishes = [draft.values.get("app.name"), *(name for name, to in declared_scripts(pyproject).items() if to == entry)]
    wishes += [stem] if stem != "__main__" and (keeps_stem or stem not in _SAYS_NOTHING) else []
    wishes += [table_at(pyproject, "project").get("name"), folder.name, "app"]
    taken = {entry.target.split("/")[0].casefold() for entry in draft.data}
    for wish in filter(None, wishes):
        name = re.sub(r"[^\w .+-]+", "-", str(wish))[:_LONGEST_NAME].strip(" .+-")
        comment = f"the data takes the name {name}" if name.casefold() in taken else ""
        while name.casefold() in taken:
            name += "-app"
        if draft.put("app.name", name, comment):
            return


def _note_code(draft: Draft, code: Code) -> None:
    for path, module in code.modules.items():
        if not module.is_parsed:
            draft.note(f"{path.name} could not be parsed, so what it imports and opens is unknown.")
        marks = (module.uses | module.strings) & {"sys._MEIPASS", "_MEIPASS", "sys.frozen", "__compiled__"}
        if marks:
            draft.note(f"{path.name} looks at {min(marks)}; `Path(__file__).parent` finds data, frozen or not.")
