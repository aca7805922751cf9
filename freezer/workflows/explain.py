"""Name the causes in a log."""

import sys
from pathlib import Path

from freezer.diagnose import Finding, diagnose, excerpt
from freezer.errors import UsageError

_GIVE_A_LOG = "Give the file that holds the app's output or its crash log, or - for standard input."


def explain(log: Path | None) -> list[Finding]:
    """Without a file, standard input is read."""
    if log is None and sys.stdin is None:
        raise UsageError("Standard input is closed.", _GIVE_A_LOG)
    try:
        if log is None:
            return diagnose(excerpt(sys.stdin.buffer))
        with log.open("rb") as stream:
            return diagnose(excerpt(stream))
    except OSError as error:
        raise UsageError(f"{log or 'Standard input'} cannot be read: {error.strerror}.", _GIVE_A_LOG) from error
