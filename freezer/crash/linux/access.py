"""Whether a faulting x86-64 instruction read or wrote. The kernel tells a signal handler, but not a tracer."""

import struct

from freezer.crash.model import Access

_PAGE_FAULT = 14
_PREFIXES = bytes([0x26, 0x2E, 0x36, 0x3E, 0x64, 0x65, 0x66, 0x67, 0xF0, 0xF2, 0xF3, *range(0x40, 0x50)])
_WRITES = bytes.fromhex("00 01 08 09 10 11 18 19 20 21 28 29 30 31 86 87 88 89 a2 a3 aa ab c0 c1 c6 c7 d0 d1 d2 d3 fe")
_READS = bytes.fromhex("02 03 0a 0b 12 13 1a 1b 22 23 2a 2b 32 33 38 39 3a 3b 63 69 6b 84 85 8a 8b a0 a1")
_TWO_BYTE_WRITES = bytes.fromhex("11 13 17 29 2b 7f b0 b1 c0 c1 c3 d6 e7")
_TWO_BYTE_READS = bytes.fromhex("10 12 16 28 2a 2e 2f 58 59 5a 5c 5e 6e 6f 74 af b6 b7 be bf")


def access_in_signal_frame(stack: bytes, sp: int, pc: int) -> Access | None:
    """From the page fault's error code, which the kernel saved a little after these two registers."""
    at = stack.find(struct.pack("<QQ", sp, pc))
    if at < 0 or at + 48 > len(stack):
        return None
    error, trap = struct.unpack_from("<QQ", stack, at + 32)
    if trap != _PAGE_FAULT:
        return None
    return "write" if error & 2 else "read"


def access_of_instruction(code: bytes) -> Access | None:
    """For when no handler ran. Knows the common moves and arithmetic, and otherwise does not guess."""
    code = code.lstrip(_PREFIXES)
    if len(code) < 5:
        return None
    opcode, extension = code[0], code[1] >> 3 & 7
    if opcode in (0x80, 0x81, 0x83):
        return "read" if extension == 7 else "write"  # 7 is cmp
    if opcode == 0xFF:
        return "write" if extension < 2 else "read"  # inc and dec; then call, jmp and push
    writes, reads = _WRITES, _READS
    if opcode in (0x0F, 0xC5):
        opcode, writes, reads = code[1 if opcode == 0x0F else 2], _TWO_BYTE_WRITES, _TWO_BYTE_READS
    elif opcode in (0xC4, 0x62) and code[1] & 7 == 1:  # the long AVX forms of the same table
        opcode, writes, reads = code[3 if opcode == 0xC4 else 4], _TWO_BYTE_WRITES, _TWO_BYTE_READS
    return "write" if opcode in writes else "read" if opcode in reads else None
