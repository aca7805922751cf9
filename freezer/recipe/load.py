"""Read a recipe, and report all that is wrong with it at once."""

import codecs
import os
from pathlib import Path
from typing import Any

import tomli
from pydantic import ValidationError

from freezer.errors import UsageError
from freezer.recipe.checks import check
from freezer.recipe.lines import Lines
from freezer.recipe.model import FORMAT, App, Data, Environment, Recipe, Settings, SmokeCase, Table
from freezer.recipe.problems import Place, Problem, explain

_LARGEST = 1_000_000
_MOST_SHOWN = 50
_MOST_SYNTAX_ERRORS = 10
_APP_STAND_INS = {"name": "_", "entry": "_"}  # let the rest of [app] be checked when a required key is wrong


def load_recipe(path: Path) -> Recipe:
    """Raises a UsageError whose cause has one line for each mistake."""
    text = _read(path)
    document, text, mistakes = _parse(text)
    if isinstance(found := document.get("format"), int) and found > FORMAT:
        raise UsageError(
            f"{path} has recipe format {found}, and this freezer reads up to {FORMAT}.", "Upgrade freezer."
        )
    absolute = path.parent.resolve() / path.name
    problems: list[Problem] = []
    try:
        Settings.model_validate(document)
    except ValidationError as error:
        problems += explain(error, document)
    if mistakes:
        # A line that could not be read may have held a key, or opened the table of those below it.
        problems = [problem for problem in problems if not problem.text.endswith("is missing")]
    else:
        problems += _check_the_rest(document, problems, absolute.parent)
    if problems:
        lines = Lines(text)
        mistakes += [(lines.of(problem.place), problem.text) for problem in problems]
    if mistakes:
        raise _refusal(path, mistakes)
    return Recipe.model_validate({**document, "path": absolute})


def _read(path: Path) -> str:
    if os.path.isdir(path):
        raise UsageError(f"{path} is a folder, not a recipe.", f"Name the file, such as {path / 'recipe.toml'}.")
    try:
        with path.open("rb") as stream:
            raw = stream.read(_LARGEST + 1)
    except OSError as error:
        raise UsageError(f"The recipe {path} cannot be read: {error.strerror}.", "Check the path.") from error
    if len(raw) > _LARGEST:
        raise UsageError(f"{path} is larger than 1 MB, which no recipe is.", "Name the recipe's TOML file.")
    try:
        # Windows PowerShell's `>` writes UTF-16, with a mark that leaves no doubt.
        text = raw.decode("utf-16" if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}:{line}: this is not UTF-8 text.", "Save the recipe as UTF-8.") from error
    if "\0" in text:
        raise UsageError(f"{path} is binary, or UTF-16 with no byte order mark.", "Save the recipe as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _parse(text: str) -> tuple[dict[str, Any], str, list[tuple[int, str]]]:
    """The document, its text and its syntax errors. A broken one-line value is blanked, so that the rest is read."""
    lines = text.split("\n")
    mistakes: list[tuple[int, str]] = []
    while len(mistakes) < _MOST_SYNTAX_ERRORS:
        try:
            return tomli.loads(text), text, mistakes
        except RecursionError:
            return {}, "", [(1, "broken TOML: values are nested too deeply")]
        except tomli.TOMLDecodeError as error:
            line = lines[error.lineno - 1]
            mistakes.append((error.lineno, f"broken TOML at column {error.colno}: {error.msg}{_syntax_hint(line)}"))
            unclosed = error.msg.startswith("Unclosed") or line.count("[") != line.count("]")
            if "=" not in line or unclosed or '"""' in line or "'''" in line:
                break
            lines[error.lineno - 1] = ""
            text = "\n".join(lines)
        except ValueError:
            return {}, "", [(1, "broken TOML: a number is too long")]
    return {}, "", mistakes


def _syntax_hint(line: str) -> str:
    value = line.partition("=")[2].strip()
    if "\\" in value:
        return "; write paths with / or in 'single quotes'"
    if any(quote in line for quote in "\u201c\u201d\u2018\u2019"):
        return "; use straight quotes"
    if "\u00a0" in line:
        return "; replace the non-breaking space with a plain one"
    if value in ("True", "False"):
        return f"; write {value.lower()}"
    return "; text needs quotes" if value[:1].isalnum() else ""


def _check_the_rest(document: dict[str, Any], known: list[Problem], folder: Path) -> list[Problem]:
    """Check each table without its wrong keys, so that one mistake does not hide another."""
    wrong = {problem.place for problem in known}
    damaged = {place[:-1] for place in wrong}
    tables: dict[Place, Table] = {}
    for name, model in (("app", App), ("environment", Environment), ("data", Data), ("smoke", SmokeCase)):
        if name not in document or (name,) in wrong:
            continue
        found = document[name]
        members: dict[Place, Any] = (
            {(name, index): table for index, table in enumerate(found)} if isinstance(found, list) else {(name,): found}
        )
        for place, table in members.items():
            stand_ins = _APP_STAND_INS if model is App else {}
            sound = {key: table[key] for key in table if (*place, key) not in wrong}
            tables[place] = model.model_validate(stand_ins | sound)
    # In a table that lost a key, only missing files are certain: the rest may follow from the loss.
    return [
        problem
        for problem in check(tables, folder)
        if problem.place[:-1] not in damaged or "does not exist" in problem.text
    ]


def _refusal(path: Path, mistakes: list[tuple[int, str]]) -> UsageError:
    mistakes.sort(key=lambda mistake: mistake[0])
    lines = [f"{path}:{line}: {text}" for line, text in mistakes[:_MOST_SHOWN]]
    if len(mistakes) > _MOST_SHOWN:
        lines.append(f"and {len(mistakes) - _MOST_SHOWN} more")
    which = "this line" if len(mistakes) == 1 else "these lines"
    return UsageError("\n".join(lines), f"Correct {which} of the recipe; freezer's docs/recipes.md lists every key.")
