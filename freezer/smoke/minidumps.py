"""Moves a crash's minidump out of the scratch folder, to where it outlasts the run."""

import contextlib
import re
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from freezer.smoke.result import CaseResult


def keep_minidump(result: CaseResult, bundle: Path) -> CaseResult:
    """Beside the bundle, or else in the temporary folder. A case's dump replaces its last one."""
    if result.crash is None or result.crash.minidump is None:
        return result
    # The prefix keeps a case such as "aux" from naming a device.
    name = "crash-" + re.sub(r"[^\w.-]", "_", result.name)[:80] + ".dmp"
    for folder in (bundle.parent / ".crashes", Path(tempfile.gettempdir(), "freezer-crashes")):
        with contextlib.suppress(OSError):
            (folder / bundle.name).mkdir(parents=True, exist_ok=True)
            kept = shutil.copyfile(result.crash.minidump, folder / bundle.name / name)
            return replace(result, crash=replace(result.crash, minidump=str(kept)))
    return replace(result, crash=replace(result.crash, minidump=None))
