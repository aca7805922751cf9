"""Reading the user's text files, and keeping credentials out of what freezer writes."""

import codecs
import re
from pathlib import Path
from typing import Any

import tomli

from freezer.errors import UsageError

_URL_CREDENTIALS = re.compile(r"(https?://)[^/\s]*@")


def read_text(path: Path) -> str:
    """A file's text, whichever of the usual encodings and line ends it has."""
    try:
        raw = path.read_bytes()
        wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return raw.decode("utf-16" if wide else "utf-8-sig").replace("\r\n", "\n")
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.", "Correct the path or restore the file.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 or UTF-16 text.", "Save it as UTF-8.") from None


def read_toml(path: Path, fix: str = "Correct that line.") -> dict[str, Any]:
    try:
        return tomli.loads(read_text(path))
    except tomli.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.", fix) from None


def without_credentials(text: str) -> str:
    return _URL_CREDENTIALS.sub(r"\1", text)
