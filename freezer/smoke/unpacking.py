"""Has a one-file executable unpack itself once for all the runs of a session, outside any case's time limit."""

import contextlib
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from freezer.base.files import is_within, remove
from freezer.manifest.model import INTERNAL, Case, Manifest
from freezer.runtime import protocol, unpacker
from freezer.sandbox.preflight import CannotRun
from freezer.smoke.runner import Sandbox
from freezer.target.unpacked_paths import unpack_folder

_SECONDS = 1800


def variables(sandbox: Sandbox) -> dict[str, str]:
    return {protocol.UNPACK_DIR: str(unpack_folder(sandbox.folder))}


def unpack_once(sandbox: Sandbox, manifest: Manifest) -> Path:
    """Returns the folder that holds the unpacked program."""
    if found := _program_folder(sandbox):
        return found
    command, env = [str(sandbox.folder / manifest.executable)], variables(sandbox) | {protocol.START_CHECK: "1"}
    run = sandbox.run(command, Case("unpack"), inputs=None, env=env, timeout=_SECONDS)
    if found := _program_folder(sandbox):
        return found
    said = run.stderr.read_text(encoding="utf-8", errors="replace").partition("\n")[0].removesuffix(".")
    raise CannotRun(
        f"The executable did not unpack itself: {said or f'it ended with status {run.status}'}.",
        "Run `freezer verify`, and check that TMPDIR has room, allows programs, and cannot be changed by other users.",
    )


@contextlib.contextmanager
def adding(sandbox: Sandbox, files: Mapping[str, Path]) -> Iterator[None]:
    """For the block's runs, the unpacked app has these files too, by their paths in a folder build."""
    program = _program_folder(sandbox) if files else None
    views = [path for path in program.parent.parent.glob(f"*{unpacker.VIEW}*") if path.is_dir()] if program else []
    with contextlib.ExitStack() as cleanup:
        for name, source in files.items():
            for folder in [program] if program and is_within(name, INTERNAL) else views:
                if new := [path for path in (folder / name, *(folder / name).parents) if not path.exists()]:
                    cleanup.callback(remove, new[-1])
                    new[0].parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(source, new[0])
        yield


def _program_folder(sandbox: Sandbox) -> Path | None:
    marks = unpack_folder(sandbox.folder).glob(f"*/*/{unpacker.READY}")
    return next((mark.with_name(unpacker.FILES) for mark in marks), None)
