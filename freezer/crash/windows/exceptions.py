"""Windows exceptions: their records, their names, and which of them are faults."""

import struct
from typing import NamedTuple

from freezer.crash.model import Access

LOWEST_ERROR = 0xC0000000  # an exit status from here up is an error of Windows, not the app's own number
ACCESS_VIOLATION = 0xC0000005
IN_PAGE_ERROR = 0xC0000006
STACK_OVERFLOW = 0xC00000FD
FAIL_FAST = 0xC0000409
ABORT = 0x40000015
BREAKPOINT = 0x80000003
SINGLE_STEP = 0x80000004

# An instruction raises these. Others are raised on purpose, and catching them is everyday work.
_FAULTS = {
    ACCESS_VIOLATION: "EXCEPTION_ACCESS_VIOLATION",
    IN_PAGE_ERROR: "EXCEPTION_IN_PAGE_ERROR",
    STACK_OVERFLOW: "EXCEPTION_STACK_OVERFLOW",
    BREAKPOINT: "EXCEPTION_BREAKPOINT",
    0x80000002: "EXCEPTION_DATATYPE_MISALIGNMENT",
    0xC000001D: "EXCEPTION_ILLEGAL_INSTRUCTION",
    0xC000008C: "EXCEPTION_ARRAY_BOUNDS_EXCEEDED",
    0xC000008D: "EXCEPTION_FLT_DENORMAL_OPERAND",
    0xC000008E: "EXCEPTION_FLT_DIVIDE_BY_ZERO",
    0xC000008F: "EXCEPTION_FLT_INEXACT_RESULT",
    0xC0000090: "EXCEPTION_FLT_INVALID_OPERATION",
    0xC0000091: "EXCEPTION_FLT_OVERFLOW",
    0xC0000092: "EXCEPTION_FLT_STACK_CHECK",
    0xC0000093: "EXCEPTION_FLT_UNDERFLOW",
    0xC0000094: "EXCEPTION_INT_DIVIDE_BY_ZERO",
    0xC0000095: "EXCEPTION_INT_OVERFLOW",
    0xC0000096: "EXCEPTION_PRIV_INSTRUCTION",
}
# These end a process without asking its handlers.
_FATAL = {
    FAIL_FAST: "STATUS_STACK_BUFFER_OVERRUN",
    ABORT: "STATUS_FATAL_APP_EXIT",
    0xC0000374: "STATUS_HEAP_CORRUPTION",
    0xC0000417: "STATUS_INVALID_CRUNTIME_PARAMETER",
    0xC000041D: "STATUS_FATAL_USER_CALLBACK_EXCEPTION",
    0xC0000602: "STATUS_FAIL_FAST_EXCEPTION",
}
_NAMES = {
    **_FAULTS,
    **_FATAL,
    SINGLE_STEP: "EXCEPTION_SINGLE_STEP",
    0x80000001: "EXCEPTION_GUARD_PAGE",
    0xC0000017: "STATUS_NO_MEMORY",
    0xC0000025: "EXCEPTION_NONCONTINUABLE_EXCEPTION",
    0xC0000135: "STATUS_DLL_NOT_FOUND",
    0xC0000139: "STATUS_ENTRYPOINT_NOT_FOUND",
    0xC0000142: "STATUS_DLL_INIT_FAILED",
    0xE06D7363: "CPP_EXCEPTION",  # MSVC's
    0x20474343: "CPP_EXCEPTION",  # GCC's
}
_FAIL_FAST_FOR_ABORT = 7
_ACCESSES: dict[int, Access] = {0: "read", 1: "write", 8: "execute"}
_UNKNOWN_ADDRESS = (1 << 64) - 1
RECORD = struct.Struct("<I12xQI4x15Q")  # EXCEPTION_RECORD64


class Record(NamedTuple):
    code: int
    pc: int = 0
    parameters: tuple[int, ...] = ()

    @classmethod
    def parse(cls, data: bytes, start: int = 0) -> "Record":
        code, pc, count, *parameters = RECORD.unpack_from(data, start)
        return cls(code, pc, tuple(parameters[:count]))

    def pack(self) -> bytes:
        return RECORD.pack(self.code, self.pc, len(self.parameters), *(*self.parameters, *[0] * 15)[:15])

    @property
    def name(self) -> str:
        is_abort = self.code == FAIL_FAST and self.parameters[:1] == (_FAIL_FAST_FOR_ABORT,)
        return _NAMES.get(ABORT if is_abort else self.code, f"EXCEPTION_0x{self.code:08X}")

    @property
    def is_fault(self) -> bool:
        return self.code in _FAULTS

    @property
    def address(self) -> int | None:
        """The memory that was out of reach. The processor does not tell an address that no machine could have."""
        in_memory = self.code in (ACCESS_VIOLATION, IN_PAGE_ERROR) and len(self.parameters) >= 2
        return self.parameters[1] if in_memory and self.parameters[1] != _UNKNOWN_ADDRESS else None

    @property
    def access(self) -> Access | None:
        return None if self.address is None else _ACCESSES.get(self.parameters[0])


def is_crash_status(status: int) -> bool:
    """A process that an exception ends has the exception's code as its exit status."""
    return status in _FAULTS or status in _FATAL
