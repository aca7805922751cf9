"""The line of each key in valid TOML, which tomli does not keep."""

import re
from collections.abc import Iterator
from typing import Any

import tomli

from freezer.recipe.problems import Place

_TOKEN = re.compile(
    r'''"""(?:\\.|[^\\])*?"{3,5}|\'\'\'.*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|#[^\n]*|[\[\]{}\n]''', re.DOTALL
)


class Lines:
    def __init__(self, text: str) -> None:
        self._lines: dict[Place, int] = {}
        table: Place = ()
        counts: dict[Place, int] = {}
        for number, statement in _statements(text):
            parsed = tomli.loads(statement)
            if not statement.lstrip().startswith("["):
                places = [table + place for place in _places(parsed)]
            else:
                *_, header = _places(parsed)
                table = ()
                for depth, part in enumerate(header, start=1):
                    if part == 0:
                        continue
                    table = (*table, part)
                    if header[depth:] == (0,):
                        counts[table] = counts.get(table, -1) + 1
                    if table in counts:
                        table = (*table, counts[table])
                places = [table[:depth] for depth in range(1, len(table) + 1)]
            for place in places:
                self._lines.setdefault(place, number)

    def of(self, place: Place) -> int:
        """The key's line or, for a key that is not there, its table's."""
        while place and place not in self._lines:
            place = place[:-1]
        return self._lines.get(place, 1)


def _statements(text: str) -> Iterator[tuple[int, str]]:
    text += "\n"
    start, number, depth = 0, 1, 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if token[0] == "\n" and depth == 0:
            statement = text[start : token.end()]
            yield number, statement
            start, number = token.end(), number + statement.count("\n")


def _places(value: Any, place: Place = ()) -> Iterator[Place]:
    if len(place) < 6 and isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*place, key)
            yield from _places(inner, (*place, key))
