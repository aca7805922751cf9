"""Finds the paths that the caller gives inside an argument, in a file that it names, or on the standard input.

It only matters, and only runs, where the caller's folder has a name that the app has too.
"""

import builtins
import fnmatch
import os
import re
import sys

from .own_files import OwnFiles

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

_LONGEST_LIST = 1 << 20  # bytes, of all files together
_LONGEST_LINE = 1 << 16
_BETWEEN_FIELDS = re.compile(r"""[=,;\t"'\[\]{}]|: |^\s*- |^@|^-\w""")
_WILDCARD = re.compile(r"[*?[]")


def listen(own_files: OwnFiles, arguments: "list[str]") -> None:
    shared = own_files.shared_names()
    lowered = [name.lower() for name in shared]

    def hear(text: str) -> None:
        if any(map(text.lower().__contains__, lowered)):
            own_files.name_existing(_paths_in(text))

    hear("\n".join(arguments))
    own_files.name_existing(path for argument in arguments for path in _searched_by(argument, shared))
    own_files.name_existing(path for argument in arguments for path in _continuing(argument.rpartition("=")[2]))
    left = _LONGEST_LIST
    for path in {argument.rpartition("=")[2].removeprefix("@") for argument in arguments}:
        if left and os.path.isfile(path) and os.access(path, os.R_OK):
            with open(path, "rb") as file:
                left -= len(content := file.read(left))
            hear(os.fsdecode(content) if os.name != "nt" else content.decode(errors="replace"))
    _listen_to_input(hear)


def _paths_in(text: str) -> "Iterator[str]":
    """A bare name counts only as a whole line: in a table or a sentence it is more likely a word."""
    for line in text.splitlines():
        yield line.strip()
        fields = (field.strip() for field in _BETWEEN_FIELDS.split(line))
        yield from (field for field in fields if "." in field or "/" in field or os.sep in field)


def _searched_by(argument: str, shared: "list[str]") -> "list[str]":
    """Where a pattern leads that no shell has expanded, as none does on Windows."""
    pattern = os.path.normpath(argument.rpartition("=")[2])
    if not (wildcard := _WILDCARD.search(pattern)):
        return []
    folder = os.path.dirname(pattern[: wildcard.start()])
    return [folder] if folder else fnmatch.filter(shared, pattern.partition(os.sep)[0])


def _continuing(stem: str) -> "list[str]":
    """The files that an app may mean by a stem, such as data/a.csv and data/a_labels.txt by data/a."""
    folder, start = os.path.split(stem)
    try:
        names = os.listdir(os.path.join(os.getcwd(), folder)) if start and not os.path.isabs(stem) else []
    except (OSError, ValueError):
        return []
    return [os.path.join(folder, name) for name in names if name.startswith(tuple(start + mark for mark in "._-"))]


def _listen_to_input(hear: "Callable[[str], None]") -> None:
    ask = builtins.input

    def ask_and_hear(*prompt: "Any") -> str:
        hear(answer := ask(*prompt))
        return answer

    raw = getattr(getattr(sys.stdin, "buffer", None), "raw", None)
    if raw is None:
        return
    if raw.isatty():  # then `input` reads past sys.stdin
        builtins.input = ask_and_hear
    read_into, read_all, unfinished = raw.readinto, raw.readall, b""

    def hear_lines(content: bytes, *, is_last: bool) -> None:
        nonlocal unfinished
        content = unfinished + content
        end = len(content) if is_last else content.rfind(b"\n") + 1
        unfinished = content[end:][-_LONGEST_LINE:]
        if b"\0" not in content:
            hear(content[:end].decode(sys.stdin.encoding, "replace"))

    def read_into_and_hear(buffer: "Any") -> "int | None":
        count: int | None = read_into(buffer)
        hear_lines(bytes(buffer[: count or 0]), is_last=count == 0)
        return count

    def read_all_and_hear() -> "bytes | None":
        content: bytes | None = read_all()
        hear_lines(content or b"", is_last=True)
        return content

    raw.readinto, raw.readall = read_into_and_hear, read_all_and_hear
