"""Follows the command while it runs, and stops it once it has shown itself to be a server or a window."""

import contextlib
import os
import signal
import time
from concurrent.futures import Future, wait
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from freezer.base.progress import Progress
from freezer.crash.linux import procfs
from freezer.crash.model import Run
from freezer.init.learn.pages import Page, find_page
from freezer.init.learn.processes import Processes
from freezer.sandbox.environment import HAS_NAMESPACES

_PAUSE = 0.2  # seconds, as are the next
_WINDOW_SETTLES, _SERVICE_RESTS, _STILL_STARTING, _GRACE = 3, 30, 120, 5
_BUSY_SECONDS = 0.6  # of the processor while a service rests, which is a fiftieth of its time


@dataclass
class Lifetime:
    """With `waits`, a server or a window runs until the user ends it, so that they can use it first."""

    running: "Future[Run]"
    processes: Processes
    progress: Progress
    waits: bool
    scratch: Path  # the supervisor's, which its command line names
    page: Page | None = None
    was_stopped: bool = False

    def follow(self) -> None:
        try:
            if self._until_known() and self.waits:
                where = f" at http://{urlsplit(self.page.url).netloc}" if self.page else ""
                with (
                    self.progress.step(f"Use the app{where}, then press Ctrl-C"),
                    contextlib.suppress(KeyboardInterrupt),
                ):
                    while not self._has_ended(_PAUSE):
                        self.processes.read_on()
        finally:
            self._stop()
        self.processes.read_on()

    def _until_known(self) -> bool:
        """False if the command ends by itself."""
        last_event = first_answer = measured = time.monotonic()
        busy = 0.0
        while not self._has_ended(_PAUSE):
            now = time.monotonic()
            last_event = now if self.processes.read_on() else last_event
            first_answer = first_answer if self.page else now
            self.page = self._ask_server()
            if self.page and (not _is_starting(self.page) or now - first_answer > _STILL_STARTING):
                # Where the port was taken, that answer was another program's, and the app is about to end.
                return not self._has_ended(1)
            if self.processes.has_window and now - last_event > _WINDOW_SETTLES:
                return True
            if now - measured > _SERVICE_RESTS:
                measured, before, busy = now, busy, self._processor_seconds()
                has_rested = 0 <= busy - before < _BUSY_SECONDS and now - last_event > _SERVICE_RESTS
                may_wait_for_answer = self.processes.used_network and not self.processes.addresses
                if has_rested and not may_wait_for_answer:
                    return True
        return False

    def _ask_server(self) -> Page | None:
        if not self.processes.addresses:
            return None
        is_streamlit = any(Path(file).match("streamlit/web/bootstrap.py") for file in self.processes.code)
        # A server that looks for a free port ends up at the last one that it tried.
        addresses = reversed(self.processes.addresses)
        pages = (find_page(*address, is_streamlit=is_streamlit) for address in addresses if _is_ours(address[1]))
        return next(filter(None, pages), None)

    def _processor_seconds(self) -> float:
        seconds = 0.0
        for pid in self._pids():
            with contextlib.suppress(psutil.Error, OSError):
                seconds += sum(psutil.Process(pid).cpu_times()[:2])
        return seconds

    def _has_ended(self, seconds: float) -> bool:
        return bool(wait([self.running], seconds).done)

    def _stop(self) -> None:
        # A window's event loop ignores SIGINT, or aborts at the KeyboardInterrupt.
        names = ["SIGINT"] * (not self.processes.has_window) + ["SIGTERM", "SIGKILL"]
        for number in (getattr(signal, name, signal.SIGTERM) for name in names):
            if self.running.done():
                return
            self.was_stopped = True
            self._signal(number)
            self._has_ended(_GRACE)

    def _signal(self, number: int) -> None:
        for pid in self._pids():
            with contextlib.suppress(OSError):
                os.kill(pid, number)

    def _pids(self) -> list[int]:
        """The command's processes. The supervisor ends by itself after them."""
        if not HAS_NAMESPACES:  # nor a process for the supervisor
            with contextlib.suppress(psutil.Error, IndexError):
                first = psutil.Process(self.processes.starts[0].pid)
                return [each.pid for each in (first, *first.children(recursive=True))]
            return []
        supervisors = (pid for pid in procfs.descendants(os.getpid()) if _names(pid, self.scratch))
        return next(map(procfs.descendants, supervisors), [])


def _names(pid: int, folder: Path) -> bool:
    try:
        return os.fsencode(folder) in Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return False


def _is_ours(port: int) -> bool:
    """A port that the app failed to get belongs to another program, which is asked nothing."""
    return not (HAS_NAMESPACES and procfs.has_foreign_listener("127.0.0.1", port))


def _is_starting(page: Page) -> bool:
    return page.status in (502, 503, 504) and page.text.strip() != "error"  # Streamlit's word for a failed script
