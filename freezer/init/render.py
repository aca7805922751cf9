"""A draft as commented TOML."""

import re
from typing import Any

import tomlkit
from tomlkit.items import Array, Item

from freezer.init.draft import Draft
from freezer.recipe.model import Settings

_WIDEST_LIST = 60
_SMOKE_HINT = """
# Without a case, the build checks only that the executable starts and the imports load.
# [[smoke]]
# args = []
# stdout-contains = "Done"
"""


def render(draft: Draft, schema: str) -> str:
    """`schema` is the path at which editors find the JSON Schema."""
    document = tomlkit.document()
    for name in Settings.model_fields:
        if name == "data" and draft.data:
            entries = tomlkit.aot()
            for entry in sorted(draft.data, key=lambda entry: entry.target):
                first = next(iter(entry.keys))
                entries.append({key: _item(value, entry.why * (key == first)) for key, value in entry.keys.items()})
            document.add(name, entries)
        elif keys := [key for key in draft.values if key.startswith(f"{name}.")]:
            keys.sort(key=lambda key: key != "app.name")
            document.add(name, {key.partition(".")[2]: _item(draft.values[key], draft.comments[key]) for key in keys})
    return f"#:schema {schema}\n\n{tomlkit.dumps(document).strip()}\n{_SMOKE_HINT}"


def _item(value: Any, comment: str) -> Item:
    item: Item = tomlkit.item(value)
    if isinstance(item, Array):
        item.multiline(len(item.as_string()) > _WIDEST_LIST)
    if comment:
        # A file's name may hold a line break, which would end the comment.
        item.comment(re.sub(r"[\x00-\x1f\x7f\ud800-\udfff]", "?", comment))
        item.trivia.comment_ws = "  "
    return item
