"""The private layout of `_internal/`, and how module names map onto it."""

import sys
from dataclasses import dataclass

from freezer.manifest.model import INTERNAL

PROGRAM_SUFFIX = ".exe" if sys.platform == "win32" else ""
STAND_IN = f"{INTERNAL}/python{PROGRAM_SUFFIX}"
RUNTIME = f"{INTERNAL}/runtime.bin"
SETTINGS = f"{INTERNAL}/app.bin"


@dataclass(frozen=True)
class Places:
    """Laid out like an installation of Python, since wheels reach each other by relative paths."""

    stdlib: str
    extensions: str
    site_packages: str
    headers: str

    @classmethod
    def for_python(cls, version: str) -> "Places":
        if sys.platform == "win32":
            return cls(f"{INTERNAL}/Lib", f"{INTERNAL}/DLLs", f"{INTERNAL}/Lib/site-packages", f"{INTERNAL}/Include")
        stdlib = f"{INTERNAL}/lib/python{version}"
        return cls(stdlib, f"{stdlib}/lib-dynload", f"{stdlib}/site-packages", f"{INTERNAL}/include/python{version}")


def pack_place(owner: str) -> str:
    return f"{INTERNAL}/code/{owner}.pack"


def source_pack_place(owner: str) -> str:
    return f"{INTERNAL}/sources/{owner}.pack"


def module_name(relative: str) -> str:
    """The dotted name of a source or an extension, from its path below an import root."""
    *packages, file = relative.split("/")
    stem = file.partition(".")[0]
    return ".".join(packages if stem == "__init__" else [*packages, stem])


def is_or_inside(module: str, package: str) -> bool:
    return module == package or module.startswith(package + ".")


def moved_aside(name: str) -> str:
    """The folder of a package whose name the bundle itself needs."""
    return f"{name}.package"
