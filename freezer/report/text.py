"""Styled lines, and the one place where text is made safe for a terminal."""

import re
from pathlib import Path

Span = str | tuple[str, str]  # text, or text and its rich style
Line = list[Span]

_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_LONGEST_OUTPUT_LINE = 500


def harmless(text: str) -> str:
    """One line with no colour codes, and other control characters spelled out."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], _ESCAPE_SEQUENCE.sub("", text))


def plain(line: Line) -> str:
    return "".join(harmless(span if isinstance(span, str) else span[0]) for span in line)


def labelled(label: str, text: str, style: str = "dim") -> list[Line]:
    """Text in a column to the right of its label."""
    return [
        [(f"  {'' if index else label:<9} ", style), line] for index, line in enumerate(text.rstrip("\n").split("\n"))
    ]


def last_lines(output: str, most: int) -> str:
    """The end of a program's output, with each redrawn progress bar in its last state."""
    lines = [line.rstrip("\r").rpartition("\r")[2] for line in output.rstrip().split("\n")]
    shown = [line if len(line) <= _LONGEST_OUTPUT_LINE else line[:_LONGEST_OUTPUT_LINE] + " ..." for line in lines]
    return "\n".join(["..."] * (len(shown) > most) + shown[-most:])


def output_tail(label: str, output: str, most: int) -> list[Line]:
    return labelled(label, last_lines(output, most)) if output.strip() else []


def size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 999.5 or unit == "GB":
            break
        count /= 1000
    return f"{count:.{0 if unit == 'B' or count >= 100 else 1}f} {unit}"


def duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest:02} s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def short_path(path: Path) -> str:
    """Relative to the working directory, when it is inside."""
    try:
        return str(path.relative_to(Path.cwd()))
    except (ValueError, OSError):
        return str(path)
