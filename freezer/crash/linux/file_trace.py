"""Records each path that the app's processes ask for. A seccomp filter stops them only at calls that take one."""

import errno
import os
from collections.abc import Iterable
from pathlib import Path

from freezer.crash.linux import procfs
from freezer.crash.linux.machine import Machine
from freezer.crash.linux.syscalls import Kernel
from freezer.crash.observation import APP_STARTS, Observation

_LOAD, _JUMP_IF_EQUAL, _JUMP_IF_SET, _RETURN = 0x20, 0x15, 0x45, 0x06
_NUMBER, _ARCHITECTURE, _FOURTH_ARGUMENT = 0, 4, 40  # offsets in seccomp_data
_ALLOW, _TRACE = 0x7FFF0000, 0x7FF00000
_EMPTY_PATH = 0x1000
_WORKING_DIRECTORY = -100 & 0xFFFFFFFF
_LIBRARY_FOLDERS = ("/lib", "/usr/lib")
_PATH_COMES_FIRST = ("open", "creat", "stat", "lstat", "access", "execve", "chdir", "readlink", "mkdir")
_TWO_PATHS = ("rename", "link", "symlink")  # of which the second is made
_TWO_FOLDERS = ("renameat", "renameat2", "linkat")
_MAKES = ("creat", "mkdir", "mkdirat", "symlinkat", *_TWO_PATHS, *_TWO_FOLDERS)
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC


class FileTrace:
    def __init__(self, kernel: Kernel, machine: Machine, own_folders: Iterable[Path], withheld: frozenset[str]) -> None:
        self._kernel, self._machine, self._withheld = kernel, machine, withheld
        self._calls = {number: name for name, number in machine.file_calls.items()}
        self._own_folders = tuple(f"{folder}/" for folder in own_folders)
        self._is_own: dict[int, bool] = {}  # by process: whether its program is the app's
        self._read: set[str] = set()
        self._written: set[str] = set()
        self._executed: set[str] = set()
        self._examined: set[str] = set()
        self._seen: set[str] = set()
        self._missing: set[str] = set()
        self._relative: set[str] = set()
        self._by_app: set[str] = set()
        self._changed_folder = False
        self._has_app_started = False

    def stop_at_file_calls(self) -> None:
        """For the app's first process, once it is traced: without a tracer these calls would fail."""
        calls = list(self._calls)
        count = len(calls)
        self._kernel.filter_calls(
            [
                (_LOAD, 0, 0, _ARCHITECTURE),
                (_JUMP_IF_EQUAL, 0, count + 4, self._machine.audit_arch),
                (_LOAD, 0, 0, _NUMBER),
                # glibc's fstat is fstatat without a path, and is far too common to stop at.
                (_JUMP_IF_EQUAL, 0, 2, self._machine.file_calls["fstatat"]),
                (_LOAD, 0, 0, _FOURTH_ARGUMENT),
                (_JUMP_IF_SET, count, count + 1, _EMPTY_PATH),
                *((_JUMP_IF_EQUAL, count - index, 0, number) for index, number in enumerate(calls)),
                (_RETURN, 0, 0, _ALLOW),
                (_RETURN, 0, 0, _TRACE),
            ]
        )

    def on_call(self, tid: int, pid: int, *, is_first: bool) -> None:
        if (words := self._kernel.register_set(tid)) is None:
            return
        number, *arguments = (words[slot] for slot in self._machine.call_slots)
        if (call := self._calls.get(number)) is None:
            return
        folder, address, flags = _path_arguments(call, arguments)
        if not (path := os.fsdecode(self._kernel.read_path(tid, address))):
            return
        if path == APP_STARTS:
            self._forget_the_starters()
            return
        self._changed_folder |= call == "chdir" and is_first
        if not path.startswith("/"):
            path = f"{procfs.link(tid, 'cwd' if folder == _WORKING_DIRECTORY else f'fd/{folder}')}/{path}"
            if folder == _WORKING_DIRECTORY and not self._changed_folder:
                self._relative.add(path)
        self._note_use(call, path, flags)
        if path not in self._seen:
            self._seen.add(path)
            if not os.access(path, os.F_OK):
                self._missing.add(path)
        if pid not in self._is_own:
            self._is_own[pid] = procfs.link(tid, "exe").startswith(self._own_folders)
        if self._is_own[pid]:
            self._by_app.add(path)
        if self._withheld and self._is_withheld(path, pid):
            self._missing.add(path)
            self._kernel.fail_call(tid, words, self._machine, errno.ENOENT)

    def _is_withheld(self, path: str, pid: int) -> bool:
        is_library = self._is_own[pid] and path.startswith(_LIBRARY_FOLDERS)
        return os.path.normpath(path) in self._withheld or (is_library and path.rpartition("/")[2] in self._withheld)

    def _forget_the_starters(self) -> None:
        if not self._has_app_started:
            self._has_app_started = True
            for paths in (self._read, self._written, self._executed, self._examined):
                paths.clear()
            for paths in (self._seen, self._missing, self._relative, self._by_app):
                paths.clear()

    def _note_use(self, call: str, path: str, flags: int) -> None:
        if call.startswith("exec"):
            self._executed.add(path)
        elif call.startswith("mkdir") and os.path.isdir(path):
            self._examined.add(path)
        elif call in _MAKES:
            self._written.add(path)
        elif call in ("open", "openat"):
            if flags & _WRITE_FLAGS:
                self._written.add(path)
            if not flags & (os.O_WRONLY | os.O_TRUNC):
                self._read.add(path)
        elif call == "openat2":  # its flags are in memory, and neither Python nor glibc uses it
            self._read.add(path)
        else:
            self._examined.add(path)

    def on_exec(self, pid: int) -> None:
        self._is_own.pop(pid, None)
        self._executed.add(procfs.link(pid, "exe"))  # the kernel opens a script's interpreter without a call

    def on_end(self, pid: int) -> None:
        self._is_own.pop(pid, None)

    def result(self) -> Observation | None:
        """None when the kernel refused the filter: even the app's start would have been seen."""
        if not self._seen:
            return None
        return Observation(
            traced=True,
            read=_normalised(self._read),
            written=_normalised(self._written),
            executed=_normalised(self._executed),
            examined=_normalised(self._examined),
            missing=_normalised(self._missing) - _normalised(self._seen - self._missing),
            relative=_normalised(self._relative),
            by_system=_normalised(self._seen) - _normalised(self._by_app),
            changed_folder=self._changed_folder,
        )


def _path_arguments(call: str, arguments: list[int]) -> tuple[int, int, int]:
    """The folder that the call's path is relative to, the path's address, and the argument after it."""
    first, second, third, fourth = arguments
    if call in _PATH_COMES_FIRST:
        return _WORKING_DIRECTORY, first, second
    if call in _TWO_PATHS:
        return _WORKING_DIRECTORY, second, 0
    if call in _TWO_FOLDERS:
        return third & 0xFFFFFFFF, fourth, 0
    if call == "symlinkat":
        return second & 0xFFFFFFFF, third, 0
    return first & 0xFFFFFFFF, second, third


def _normalised(paths: Iterable[str]) -> frozenset[str]:
    return frozenset(map(os.path.normpath, paths))
