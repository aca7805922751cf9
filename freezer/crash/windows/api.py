"""The calls into 64-bit Windows. A call on a process or a thread that has just ended fails quietly."""

import contextlib
import ctypes
import struct
import sys
from collections.abc import Iterator
from ctypes import byref, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any, NamedTuple

from freezer.crash.windows.exceptions import Record

_HANDLED, _NOT_HANDLED = 0x00010002, 0x80010001
_NO_ERROR_DIALOGS = 0x8003
_EXTENDED_LIMITS, _KILL_ON_CLOSE, _DIE_ON_UNHANDLED_EXCEPTION = 9, 0x2000, 0x400
_CONTEXT_SIZE, _CONTEXT_PARTS_AT, _FLAGS_AT, _REGISTERS_AT = 1232, 0x30, 0x44, 0x78
_ALL_PARTS, _INTEGER_PARTS = 0x10000F, 0x100003
_TRAP_FLAG = 0x100
_REGISTERS = struct.Struct("<17Q")
_LONGEST_PATH = 32768


class Event(NamedTuple):
    kind: int
    pid: int
    tid: int
    details: bytes  # the union of DEBUG_EVENT


def registers_of(context: bytes) -> tuple[int, ...]:
    return _REGISTERS.unpack_from(context, _REGISTERS_AT)


def _library(name: str) -> Any:
    if sys.platform == "win32":
        return ctypes.WinDLL(name)
    raise OSError(f"{name} exists only on Windows")


def _aligned(data: bytes) -> "ctypes.Array[ctypes.c_char]":
    """A CONTEXT must start at a multiple of 16."""
    room = ctypes.create_string_buffer(len(data) + 16)
    buffer = (ctypes.c_char * len(data)).from_buffer(room, -ctypes.addressof(room) % 16)
    buffer.raw = data
    return buffer


class Kernel:
    def __init__(self) -> None:
        self._call = _library("kernel32")
        self._call.CreateJobObjectW.restype = c_void_p

    def _require(self, succeeded: object, action: str) -> None:
        if not succeeded:
            raise OSError(f"Windows refused to {action}")

    @contextlib.contextmanager
    def job(self) -> Iterator[int]:
        """Its processes end when it is closed, which freezer's death does too."""
        job = self._call.CreateJobObjectW(None, None)
        self._require(job, "make a job object")
        try:
            limits = struct.pack("<16xI124x", _KILL_ON_CLOSE | _DIE_ON_UNHANDLED_EXCEPTION)
            done = self._call.SetInformationJobObject(c_void_p(job), _EXTENDED_LIMITS, limits, len(limits))
            self._require(done, "set up a job object")
            yield job
        finally:
            self.close(job)

    def add_to_job(self, job: int, process: int) -> None:
        self._require(self._call.AssignProcessToJobObject(c_void_p(job), c_void_p(process)), "put the app in a job")

    def end_job(self, job: int) -> None:
        self._call.TerminateJobObject(c_void_p(job), 1)

    @contextlib.contextmanager
    def no_error_dialogs(self) -> Iterator[None]:
        """Processes that are started meanwhile inherit this."""
        before = self._call.SetErrorMode(_NO_ERROR_DIALOGS)
        try:
            yield
        finally:
            self._call.SetErrorMode(before)

    def next_event(self, seconds: float) -> Event | None:
        """Its process stands still until `resume`."""
        buffer = ctypes.create_string_buffer(176)
        if not self._call.WaitForDebugEvent(buffer, int(seconds * 1000)):
            return None
        kind, pid, tid = struct.unpack_from("<III", buffer)
        return Event(kind, pid, tid, buffer.raw[16:])

    def resume(self, event: Event, *, handled: bool) -> None:
        self._call.ContinueDebugEvent(event.pid, event.tid, c_uint32(_HANDLED if handled else _NOT_HANDLED))

    def close(self, handle: int) -> None:
        self._call.CloseHandle(c_void_p(handle))

    def take_path(self, file: int) -> str:
        """The path of a file that an event handed over. The handle is closed, or the file would stay in use."""
        if not file:
            return ""
        buffer = ctypes.create_unicode_buffer(_LONGEST_PATH)
        self._call.GetFinalPathNameByHandleW(c_void_p(file), buffer, _LONGEST_PATH, 0)
        self.close(file)
        return buffer.value.replace("\\\\?\\UNC\\", "\\\\").removeprefix("\\\\?\\")

    def mapped_path(self, process: int, address: int) -> str:
        """Names a device in place of a drive, but needs no handle of the file."""
        buffer = ctypes.create_unicode_buffer(_LONGEST_PATH)
        self._call.K32GetMappedFileNameW(c_void_p(process), c_void_p(address), buffer, _LONGEST_PATH)
        return buffer.value

    def read(self, process: int, address: int, size: int) -> bytes:
        buffer = ctypes.create_string_buffer(size)
        done = self._call.ReadProcessMemory(c_void_p(process), c_void_p(address), buffer, c_size_t(size), None)
        return buffer.raw if done else b""

    def write(self, process: int, address: int, data: bytes) -> None:
        self._call.WriteProcessMemory(c_void_p(process), c_void_p(address), data, c_size_t(len(data)), None)
        self._call.FlushInstructionCache(c_void_p(process), c_void_p(address), c_size_t(len(data)))

    def context(self, thread: int, parts: int = _ALL_PARTS) -> bytes:
        """Its registers are zero when it cannot be read."""
        buffer = _aligned(bytes(_CONTEXT_SIZE))
        struct.pack_into("<I", buffer, _CONTEXT_PARTS_AT, parts)
        self._call.GetThreadContext(c_void_p(thread), buffer)
        return buffer.raw

    def set_registers(self, thread: int, values: dict[int, int], *, step: bool = False) -> None:
        """With `step`, the thread raises SINGLE_STEP after one instruction."""
        buffer = _aligned(self.context(thread, _INTEGER_PARTS))
        for register, value in values.items():
            struct.pack_into("<Q", buffer, _REGISTERS_AT + 8 * register, value)
        (flags,) = struct.unpack_from("<I", buffer, _FLAGS_AT)
        struct.pack_into("<I", buffer, _FLAGS_AT, flags | _TRAP_FLAG if step else flags & ~_TRAP_FLAG)
        self._call.SetThreadContext(c_void_p(thread), buffer)

    def suspend(self, thread: int) -> None:
        self._call.SuspendThread(c_void_p(thread))

    def release(self, thread: int) -> None:
        self._call.ResumeThread(c_void_p(thread))

    def processor_time(self, thread: int) -> int:
        times = [c_uint64() for _ in range(4)]
        self._call.GetThreadTimes(c_void_p(thread), *map(byref, times))
        return times[2].value + times[3].value

    def break_into(self, process: int) -> None:
        """Starts a thread in the process that runs into a breakpoint."""
        self._call.DebugBreakProcess(c_void_p(process))

    def terminate(self, process: int, status: int) -> None:
        self._call.TerminateProcess(c_void_p(process), c_uint32(status))

    def write_minidump(self, process: int, pid: int, path: Path, fault: tuple[int, Record, bytes]) -> None:
        """`fault` is a thread's id, its exception and its context. No file is left when Windows cannot write one."""
        if sys.platform == "win32":
            import msvcrt

            record, context = _aligned(fault[1].pack()), _aligned(fault[2])
            pointers = (c_void_p * 2)(ctypes.addressof(record), ctypes.addressof(context))
            exception = struct.pack("<IQI", fault[0], ctypes.addressof(pointers), False)
            with contextlib.suppress(OSError):
                with path.open("w+b") as file:
                    handle = c_void_p(msvcrt.get_osfhandle(file.fileno()))
                    write = _library("dbghelp").MiniDumpWriteDump
                    done = write(c_void_p(process), pid, handle, 0, exception, None, None)
                if not done:
                    path.unlink()
