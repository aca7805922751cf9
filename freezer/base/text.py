"""Reading the user's text files, and keeping credentials out of what freezer writes."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomli
import webencodings  # type: ignore[import-untyped]

from freezer.base.errors import UsageError

_URL_CREDENTIALS = re.compile(r"(https?://|\w://(?=[^/\s:@]*:))[^/\s]*@")
_OF_A_MODEL = re.compile(r"(?i)TOKENIZ|(?<![A-Z])(MAX|MIN|NUM|N)_(\w+_)?TOKENS")
_SECRET_NAME = re.compile(
    r"(?i)TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|(^|_|API|ACCESS)KEY($|_)|(^|_)(AUTH|PASS|PAT)($|_)|_PWD?$"
)


def decode(content: bytes, errors: str = "strict") -> str:
    """UTF-8, or what a byte order mark says: PowerShell's `>` writes UTF-16. Every line ends in a plain newline."""
    return re.sub(r"\r\n?", "\n", webencodings.decode(content, "utf-8", errors)[0])


def read_text(path: Path) -> str:
    """A file's text, whichever of the usual encodings and line ends it has."""
    try:
        return decode(path.read_bytes())
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.", "Correct the path or restore the file.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 or UTF-16 text.", "Save it as UTF-8.") from None


def read_toml(path: Path, fix: str = "Correct that line.") -> dict[str, Any]:
    try:
        return tomli.loads(read_text(path))
    except tomli.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.", fix) from None
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply to be read.", fix) from None


def without_credentials(text: str) -> str:
    return _URL_CREDENTIALS.sub(r"\1", text)


def is_secret_name(variable: str) -> bool:
    """Whether a variable's name says that it holds a credential."""
    return _SECRET_NAME.search(_OF_A_MODEL.sub("", variable)) is not None


def listed(names: Sequence[str], most: int = 8) -> str:
    """For a message: the first few, and how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
