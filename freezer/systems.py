"""The operating systems on which freezer builds and runs bundles."""

import sys
import sysconfig

from freezer.errors import UsageError

_NAMES = {"linux": "linux", "win32": "windows", "darwin": "macOS"}


def host_system() -> str:
    return _NAMES.get(sys.platform, sys.platform)


def require_supported_system() -> None:
    system = host_system()
    if system == "linux" or (system == "windows" and sysconfig.get_platform() == "win-amd64"):
        return
    name = f"Python for {sysconfig.get_platform()}" if system == "windows" else system
    raise UsageError(
        f"freezer does not support {name} yet, so it cannot build or run a bundle here.",
        "Use Linux, or x86-64 Python on Windows; explain, verify and size work everywhere.",
    )
