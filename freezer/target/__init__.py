"""The machine that a bundle is for. Code asks a Target what to make, never the machine that builds."""

from dataclasses import dataclass
from pathlib import Path

from freezer.target.binary import Binary
from freezer.target.layout import Layout
from freezer.target.linux import elf
from freezer.target.platforms import LINUX_AARCH64, LINUX_X86_64, PLATFORMS, WINDOWS_X86_64, Platform
from freezer.target.windows import pe

__all__ = [
    "DEFAULT_GLIBC",
    "LINUX_AARCH64",
    "LINUX_X86_64",
    "PLATFORMS",
    "PYTHONS",
    "WINDOWS_X86_64",
    "Platform",
    "Target",
]

DEFAULT_GLIBC = "2.28"  # RHEL 8 and Debian 10, and what torch's own wheels need
PYTHONS = ("3.10", "3.11", "3.12", "3.13", "3.14")  # those that a bundle can have, oldest first


@dataclass(frozen=True)
class Target:
    platform: Platform
    python: str  # such as "3.11"
    glibc: str = DEFAULT_GLIBC  # the oldest that the bundle is meant for; Windows has none

    @property
    def is_windows(self) -> bool:
        return self.platform.is_windows

    @property
    def layout(self) -> Layout:
        return Layout.on_windows(self.python) if self.is_windows else Layout.on_linux(self.python)

    def executable(self, name: str) -> str:
        return name + self.platform.program_suffix

    def describe_binary(self, path: Path) -> Binary | None:
        """None for anything that the target cannot load, such as the .exe launchers in a wheel for Linux."""
        return pe.describe(path) if self.is_windows else elf.describe(path)
