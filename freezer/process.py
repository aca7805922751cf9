"""The one function that runs other programs."""

import contextlib
import os
import subprocess
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from freezer.errors import BuildError

_KEPT_LINES = 2000
_LONGEST_LINE = 1 << 20
_GRACE_SECONDS = 2


@dataclass(frozen=True)
class Finished:
    status: int
    output: str  # the last lines of standard output and standard error
    timed_out: bool = False


def tool_environment(**extra: str) -> dict[str, str]:
    """The caller's variables, less those that would change what a Python tool does."""
    return {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")} | extra


def run(
    command: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    on_line: Callable[[str], None] | None = None,
) -> Finished:
    """Run a program to its end. A timeout or an interruption ends its whole process tree.

    Its standard input is a pipe that stays open while freezer lives, so a child can notice freezer's death.
    """
    try:
        child = subprocess.Popen(
            [os.fspath(part) for part in command],
            cwd=cwd,
            env=tool_environment() if env is None else env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
    except OSError as error:
        raise BuildError(
            f"{command[0]} cannot be started: {error.strerror}.", "Check that it is installed and executable."
        ) from error
    expired = threading.Event()

    def expire() -> None:
        expired.set()
        _end_tree(child.pid)

    timer = threading.Timer(timeout or 0, expire)
    lines: deque[str] = deque(maxlen=_KEPT_LINES)
    with child:
        assert child.stdout is not None
        try:
            if timeout is not None:
                timer.start()
            while raw := child.stdout.readline(_LONGEST_LINE):
                lines.append(raw.decode(errors="replace").rstrip("\r\n"))
                if on_line:
                    on_line(lines[-1])
            child.wait()
        except BaseException:
            _end_tree(child.pid)
            raise
        finally:
            timer.cancel()
    return Finished(child.returncode, "\n".join(lines), expired.is_set())


def _end_tree(pid: int) -> None:
    """Ask a process and its descendants to stop, then kill those that do not."""
    import psutil

    try:
        root = psutil.Process(pid)
        tree = [root, *root.children(recursive=True)]
    except psutil.Error:
        return
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        for member in tree:
            with contextlib.suppress(psutil.Error):
                stop(member)
        _, tree = psutil.wait_procs(tree, timeout=_GRACE_SECONDS)
