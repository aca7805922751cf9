"""qemu, which runs an Arm program on this machine's kernel, with the system libraries of an Arm Linux.

qemu emulates one program. For the programs that this one starts, the kernel must know of qemu (binfmt_misc). Where
it does not, and cannot be told in a namespace, the run's copy of each program gives way to a script that calls qemu.
"""

import os
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Final

from packaging.version import Version

from freezer.base import process
from freezer.base.errors import BuildError
from freezer.base.progress import Progress
from freezer.cache.store import Cache
from freezer.python.conda_prefix import CondaInstaller
from freezer.sandbox import namespaces
from freezer.sandbox.emulator_base import NoEmulator, pinned
from freezer.target import LINUX_AARCH64
from freezer.target.layout import INTERNAL

_INSTALL = "Install qemu (on Debian and Ubuntu: apt install qemu-user-static), or run `freezer smoke` on Arm."
_SYSROOT = "aarch64-conda-linux-gnu/sysroot"
# How the header of a 64-bit Arm program starts, and which of those bits matter.
_MAGIC = b"\x7fELF\2\1\1" + bytes(9) + b"\2\0\xb7\0"
_MASK = b"\xff" * 7 + b"\0" + b"\xff" * 8 + b"\xfe\xff\xff\xff"
# The new user namespace has a table of formats of its own, so the machine's is not touched.
_REGISTER = """formats=/proc/sys/fs/binfmt_misc
mount -t binfmt_misc none $formats && printf %s "$0" >$formats/register && exec "$@"
"""
_WRAP = """while [ "$1" != -- ]; do
    mv "$1" "$1.arm" && printf %s "$0" >"$1" && chmod +x "$1" && shift || exit 126
done; shift; exec "$@"
"""


class Qemu:
    name: Final = "qemu"
    caveat: Final = "It ran under qemu, so the fault may be qemu's. Try it on an Arm machine to be sure."

    def __init__(self, glibc: str | None, *, one_file: bool = False) -> None:
        found = shutil.which("qemu-aarch64-static") or shutil.which("qemu-aarch64")
        if not found:
            raise NoEmulator("The bundle is for Linux on Arm, and qemu is not installed.", _INSTALL)
        self._program, self._glibc, self._one_file = Path(found).resolve(), glibc, one_file

    def prepare(self, progress: Progress | None = None, *, offline: bool = False) -> None:
        pins = pinned("qemu")
        if self._glibc and Version(self._glibc) > Version(pins["sysroot_linux-aarch64"].version):
            pins |= pinned("qemu-new-glibc")
        installer = CondaInstaller(Cache.of_user(), offline, progress or Progress())
        try:
            self._sysroot = installer.prefix(pins, LINUX_AARCH64, "what qemu needs", finish=_add_zlib).folder / _SYSROOT
        except BuildError as error:
            raise NoEmulator(error.cause, error.fix) from error
        self.variables = {"QEMU_LD_PREFIX": str(self._sysroot)}
        self._runner = next(filter(self._works, self._runners()), None)
        if self._runner is None and self._one_file:
            raise NoEmulator(
                "A one-file executable for Arm needs qemu to be registered with the kernel (binfmt_misc).",
                "Install qemu-user-static on the machine itself, not only in a container; or test the folder build.",
            )

    @property
    def host_paths(self) -> tuple[Path, ...]:
        """What a run must see, beside the system's folders."""
        return self._sysroot, *(() if self._program.is_relative_to("/usr") else (self._program,))

    def command(self, command: Sequence[str], bundle: Path, view: Path) -> tuple[str, ...]:
        """`view` is where the run has its disposable copy of `bundle`."""
        if self._runner is not None:
            return *self._runner, *command
        emulate = [str(self._program), "-L", str(self._sysroot)]
        script = f'#!/bin/sh\nexec {shlex.join(emulate)} -0 "$0" "$0.arm" "$@"\n'
        programs = [str(view / path.relative_to(bundle)) for path in (bundle / INTERNAL).rglob("*") if _is_arm(path)]
        # The launcher's bootloader would start itself again, which takes the kernel. It is told that it has done so.
        restarted = [
            "_PYI_PARENT_PROCESS_LEVEL=-1",
            f"_PYI_ARCHIVE_FILE={command[0]}",
            f"LD_LIBRARY_PATH={view / INTERNAL}",
        ]
        start = [] if command[0] in programs else ["/usr/bin/env", *restarted, *emulate]
        return "/bin/sh", "-c", _WRAP, script, *programs, "--", *start, *command

    def _runners(self) -> list[tuple[str, ...]]:
        unshare = shutil.which("unshare")
        if not unshare or os.environ.get(namespaces.SWITCH, "0") not in ("", "0"):
            return [()]
        magic, mask = ("".join(f"\\x{byte:02x}" for byte in pattern) for pattern in (_MAGIC, _MASK))
        rule = f"|qemu-aarch64|M||{magic}|{mask}|{self._program}|F"
        return [(), (unshare, "--map-root-user", "--mount", "/bin/sh", "-c", _REGISTER, rule)]

    def _works(self, runner: tuple[str, ...]) -> bool:
        try:
            command: list[str | Path] = [*runner, self._sysroot / "usr/bin/getconf", "PAGESIZE"]
            return process.run(command, env=os.environ | self.variables, timeout=60).status == 0
        except BuildError:  # the kernel does not know the format
            return False


def _add_zlib(prefix: Path) -> None:
    shutil.copyfile(prefix / "lib/libz.so.1", prefix / _SYSROOT / "lib64/libz.so.1")


def _is_arm(path: Path) -> bool:
    if not (os.access(path, os.X_OK) and path.is_file()):
        return False
    with path.open("rb") as file:
        return bytes(byte & bits for byte, bits in zip(file.read(len(_MASK)), _MASK, strict=False)) == _MAGIC
