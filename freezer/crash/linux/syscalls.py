"""ptrace and prctl, through ctypes. A request to a thread that has just died fails quietly."""

import ctypes
import signal
import struct
from typing import NamedTuple

EVENT_EXEC = 4
EVENT_EXIT = 6
EVENT_STOP = 128
WAIT_ALL = 0x40000000  # __WALL: threads too

_CONTINUE = 7
_GET_EVENT_MESSAGE = 0x4201
_GET_SIGNAL_INFO = 0x4202
_GET_REGISTER_SET = 0x4204
_SEIZE = 0x4206
_INTERRUPT = 0x4207
_LISTEN = 0x4208
_OPTIONS = 0x2 | 0x4 | 0x8 | 0x10 | 0x40 | 0x100000  # follow fork, vfork, clone, exec and exit; EXITKILL
_GENERAL_REGISTERS = 1
_SENT_BY_KERNEL = 0x80
_SET_PARENT_DEATH_SIGNAL = 1
_SET_CHILD_SUBREAPER = 36


class SignalInfo(NamedTuple):
    hardware: bool
    address: int | None


class Kernel:
    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self._libc.ptrace.restype = ctypes.c_long
        self._libc.ptrace.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p]
        self._libc.prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]

    def adopt_orphans(self) -> None:
        self._libc.prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)

    def die_with_parent(self) -> None:
        self._libc.prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL, 0, 0, 0)

    def signal_thread(self, tgkill: int, pid: int, tid: int, number: int) -> None:
        self._libc.syscall(*map(ctypes.c_long, (tgkill, pid, tid, number)))

    def seize(self, pid: int) -> bool:
        return self._ptrace(_SEIZE, pid, 0, _OPTIONS)

    def resume(self, tid: int, number: int = 0) -> None:
        self._ptrace(_CONTINUE, tid, 0, number)

    def leave_stopped(self, tid: int) -> None:
        """Honour a job-control stop: the thread goes on at SIGCONT."""
        self._ptrace(_LISTEN, tid, 0, 0)

    def interrupt(self, tid: int) -> bool:
        return self._ptrace(_INTERRUPT, tid, 0, 0)

    def event_message(self, tid: int) -> int:
        message = ctypes.c_ulong()
        self._ptrace(_GET_EVENT_MESSAGE, tid, 0, ctypes.addressof(message))
        return message.value

    def signal_info(self, tid: int) -> SignalInfo:
        info = ctypes.create_string_buffer(128)
        self._ptrace(_GET_SIGNAL_INFO, tid, 0, ctypes.addressof(info))
        code, address = struct.unpack_from("8xi4xQ", info)
        return SignalInfo(code > 0, address if 0 < code < _SENT_BY_KERNEL else None)

    def register_set(self, tid: int) -> list[int] | None:
        words = (ctypes.c_uint64 * 34)()
        vector = (ctypes.c_size_t * 2)(ctypes.addressof(words), ctypes.sizeof(words))
        found = self._ptrace(_GET_REGISTER_SET, tid, _GENERAL_REGISTERS, ctypes.addressof(vector))
        return list(words) if found else None

    def _ptrace(self, request: int, tid: int, address: int, data: int) -> bool:
        return bool(self._libc.ptrace(request, tid, address, data) != -1)
