"""DWARF's encodings and expressions, as far as compilers and glibc use them in unwind tables."""

import mmap
import operator
import struct
from collections.abc import Callable, Mapping

WORD_MASK = (1 << 64) - 1
_FIXED = {0x0: "<Q", 0x2: "<H", 0x3: "<I", 0x4: "<Q", 0xA: "<h", 0xB: "<i", 0xC: "<q"}
_CONSTANTS = dict(enumerate(("<B", "<b", "<H", "<h", "<I", "<i", "<Q", "<q"), start=0x08))
_BINARY: dict[int, Callable[[int, int], int]] = {
    0x1A: operator.and_,
    0x1C: operator.sub,
    0x1E: operator.mul,
    0x21: operator.or_,
    0x22: operator.add,
    0x24: lambda value, bits: value << (bits & 63),
    0x25: operator.rshift,
    0x2A: operator.ge,
}


class Cursor:
    """Reads forward through bytes that are loaded at their position plus `bias`."""

    def __init__(self, data: bytes | mmap.mmap, position: int = 0, bias: int = 0) -> None:
        self.data = data
        self.position = position
        self.bias = bias

    def fixed(self, layout: str) -> int:
        value: int = struct.unpack_from(layout, self.data, self.position)[0]
        self.position += struct.calcsize(layout)
        return value

    def byte(self) -> int:
        self.position += 1
        return self.data[self.position - 1]

    def take(self, size: int) -> bytes:
        self.position += size
        return self.data[self.position - size : self.position]

    def unsigned(self) -> int:
        value = shift = 0
        while True:
            byte = self.byte()
            value |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return value

    def signed(self) -> int:
        start = self.position
        value = self.unsigned()
        bits = 7 * (self.position - start)
        return value - (1 << bits) if value >> (bits - 1) else value

    def block(self) -> bytes:
        return self.take(self.unsigned())

    def pointer(self, encoding: int) -> int:
        base = self.position + self.bias if encoding & 0x70 == 0x10 else 0
        form = encoding & 0xF
        return base + (self.unsigned() if form == 0x1 else self.signed() if form == 0x9 else self.fixed(_FIXED[form]))


def evaluate(expression: bytes, stack: list[int], registers: Mapping[int, int], read: Callable[[int], int]) -> int:
    """Raises LookupError for an operation, register or address that is not known."""
    cursor = Cursor(expression)
    while cursor.position < len(expression):
        operation = cursor.byte()
        if 0x30 <= operation < 0x50:  # lit
            value = operation - 0x30
        elif 0x70 <= operation < 0x90:  # breg
            value = registers[operation - 0x70] + cursor.signed()
        elif operation == 0x06:  # deref
            value = read(stack.pop())
        elif operation == 0x13:  # drop
            stack.pop()
            continue
        elif operation == 0x23:  # plus_uconst
            value = stack.pop() + cursor.unsigned()
        elif operation in _CONSTANTS:
            value = cursor.fixed(_CONSTANTS[operation])
        else:
            right = stack.pop()
            value = _BINARY[operation](stack.pop(), right)
        stack.append(value & WORD_MASK)
    return stack[-1]
