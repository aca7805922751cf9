"""The variables that a run gets."""

import os
from pathlib import Path

from freezer.manifest.model import Case
from freezer.runtime import protocol

_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_PASSED_ON = (
    "USER",
    "LOGNAME",
    "DISPLAY",
    "CUDA_DEVICE_ORDER",
    "CUDA_VISIBLE_DEVICES",
    "NVIDIA_DRIVER_CAPABILITIES",
    "NVIDIA_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "HSA_OVERRIDE_GFX_VERSION",
)


def scrubbed_environment(case: Case, home: Path, temporary: Path) -> dict[str, str]:
    variables = {"PATH": _SYSTEM_PATH, "LANG": "C.UTF-8", "HOME": str(home), "TMPDIR": str(temporary)}
    variables |= {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    variables |= {name: str(path) for name, path in display_files().items()}
    # Containers name the GPU driver's folder here. Other folders could hide a library that the bundle lacks.
    folders = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    if drivers := [folder for folder in folders if os.path.exists(os.path.join(folder, "libcuda.so.1"))]:
        variables["LD_LIBRARY_PATH"] = os.pathsep.join(drivers)
    if case.start_method:
        variables[protocol.START_METHOD] = case.start_method
    return variables | case.env


def display_files() -> dict[str, Path]:
    """The files that an app needs to open a window, by the variable that names each."""
    files = {}
    if "DISPLAY" in os.environ:
        files["XAUTHORITY"] = Path(os.environ.get("XAUTHORITY") or os.path.expanduser("~/.Xauthority"))
    if socket := os.environ.get("WAYLAND_DISPLAY"):
        files["WAYLAND_DISPLAY"] = Path(os.environ.get("XDG_RUNTIME_DIR", "/"), socket)
    return {name: path.resolve() for name, path in files.items() if os.path.exists(path)}
