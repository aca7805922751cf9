"""The text of the GitHub Actions workflow. The user's words reach scripts only through variables."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from freezer.release.ci_settings import CiSettings
from freezer.release.folder import plain_name

SOURCE_VARIABLE = "FREEZER_SOURCE"

_TEMPLATE = Path(__file__).with_name("ci_workflow.yml")
_ROW_INDENT = " " * 10


@dataclass(frozen=True)
class CiRecipe:
    """Paths are relative to the repository."""

    name: str
    path: str
    lock: str
    python: str


def workflow_text(recipes: Sequence[CiRecipe], settings: CiSettings) -> str:
    values = {
        "RECORD": settings.record,
        "SOURCE": _literal(settings.install) if settings.install else f"${{{{ vars.{SOURCE_VARIABLE} }}}}",
        "MATRIX": f"\n{_ROW_INDENT}".join(_matrix(recipes, settings)),
    }
    return re.sub(r"<<([A-Z]+)>>", lambda found: values[found[1]], _TEMPLATE.read_text(encoding="utf-8"))


def _matrix(recipes: Sequence[CiRecipe], settings: CiSettings) -> Iterator[str]:
    for recipe in sorted(recipes, key=lambda recipe: recipe.path):
        for platform, runner in sorted(settings.runners.items()):
            yield f"- id: {_literal(f'{plain_name(recipe.name)}-{platform}')}"
            # With ./ a path cannot be taken for an option.
            row = {"runner": runner, "python": recipe.python, "recipe": f"./{recipe.path}", "lock": f"./{recipe.lock}"}
            yield from (f"  {key}: {_literal(value)}" for key, value in row.items())


def _literal(text: str) -> str:
    """A YAML string that is the same text after GitHub has evaluated its expressions."""
    if "${{" in text:
        quoted = text.replace("'", "''")
        text = f"${{{{ '{quoted}' }}}}"
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=math.inf).rstrip("\n")
