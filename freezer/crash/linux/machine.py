"""What differs between processors. Registers are numbered as in DWARF."""

import os
from typing import NamedTuple


class Machine(NamedTuple):
    slots: tuple[int, ...]  # where the kernel's register set holds each register
    sp: int
    pc: int
    link: int | None  # holds the return address just after a call; None when the stack does
    thread_slot: int | None  # where the register set holds pthread_self()
    tgkill: int


X86_64 = Machine((10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16), 7, 16, None, 21, 234)
AARCH64 = Machine(tuple(range(33)), 31, 32, 30, None, 131)


def this_machine() -> Machine | None:
    return {"x86_64": X86_64, "aarch64": AARCH64}.get(os.uname().machine)
