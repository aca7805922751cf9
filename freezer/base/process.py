"""The one function that runs other programs."""

import contextlib
import math
import os
import queue
import re
import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from freezer.base.errors import BuildError

_KEPT_LINES = 2000
_LONGEST_LINE = 1 << 20
_GRACE_SECONDS = 2
_MARK = "FREEZER_TOOL_RUN"


@dataclass(frozen=True)
class Finished:
    status: int
    output: str  # the last lines of standard output and standard error
    timed_out: bool = False


def tool_environment(**extra: str) -> dict[str, str]:
    """The caller's variables, less those that would change what a Python tool does."""
    return {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")} | extra


def says_disk_is_full(output: str) -> bool:
    """A tool's exit status does not tell."""
    return bool(re.search(r"No space left|not enough space|quota exceeded|os error (28|112|122)\b", output, re.I))


def run(
    command: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    on_line: Callable[[str], None] | None = None,
    open_input: bool = True,
) -> Finished:
    """Run a program to its end. A timeout or an interruption ends its whole process tree.

    Its standard input is a pipe that stays open while freezer lives, so a child can notice freezer's death.
    Without `open_input` it is empty, so that a program which asks a question cannot wait for the answer.
    """
    mark = os.urandom(8).hex()
    try:
        child = subprocess.Popen(
            [os.fspath(part) for part in command],
            cwd=cwd,
            env={**(tool_environment() if env is None else env), _MARK: mark},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
    except OSError as error:
        raise BuildError(
            f"{command[0]} cannot be started: {error.strerror}.", "Check that it is installed and executable."
        ) from error
    except KeyboardInterrupt:  # the program may have started already
        _end_tree(None, mark)
        raise
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    lines: deque[str] = deque(maxlen=_KEPT_LINES)
    assert child.stdin is not None and child.stdout is not None
    with child.stdin:
        if not open_input:
            child.stdin.close()
        try:
            for line in _lines(child.stdout, deadline):
                lines.append(line)
                if on_line:
                    on_line(line)
            child.wait(None if timeout is None else max(deadline - time.monotonic(), 0))
        except (queue.Empty, subprocess.TimeoutExpired):
            _end_tree(child, mark)
            return Finished(child.returncode or -signal.SIGTERM, "\n".join(lines), timed_out=True)
        except BaseException:
            _end_tree(child, mark)
            raise
    return Finished(child.returncode, "\n".join(lines))


def _lines(pipe: IO[bytes], deadline: float) -> Iterator[str]:
    """Raises queue.Empty at the deadline. A thread reads, since a read cannot be cut short on every system."""
    waiting: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    room, abandoned = threading.Semaphore(_KEPT_LINES), threading.Event()

    def read() -> None:
        with pipe:
            while room.acquire() and not abandoned.is_set() and (raw := pipe.readline(_LONGEST_LINE)):
                waiting.put(raw)
        waiting.put(b"")

    threading.Thread(target=read, daemon=True).start()
    try:
        while (left := deadline - time.monotonic()) > 0:
            if not (raw := waiting.get(timeout=min(left, threading.TIMEOUT_MAX / 2))):
                return
            room.release()
            yield raw.decode(errors="replace").rstrip("\r\n")
        raise queue.Empty
    finally:
        abandoned.set()
        room.release()


def _end_tree(child: "subprocess.Popen[bytes] | None", mark: str) -> None:
    """Ask a process and its descendants to stop, then kill those that do not. Orphans are known by their mark."""
    import psutil

    def is_running(member: psutil.Process) -> bool:
        # Not psutil's wait, which would take the child's exit status away.
        with contextlib.suppress(psutil.Error):
            return member.is_running() and member.status() != psutil.STATUS_ZOMBIE
        return False

    tree: set[psutil.Process] = set()
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        if child and child.poll() is None:
            with contextlib.suppress(psutil.Error):
                root = psutil.Process(child.pid)
                tree.update([root, *root.children(recursive=True)])
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                if process.environ().get(_MARK) == mark:
                    tree.add(process)
        for member in tree:
            with contextlib.suppress(psutil.Error):
                stop(member)
        patience = time.monotonic() + _GRACE_SECONDS
        while (tree := set(filter(is_running, tree))) and time.monotonic() < patience:
            time.sleep(0.01)
    if child:
        child.kill()
        child.wait()
