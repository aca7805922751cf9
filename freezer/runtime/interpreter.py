"""Makes the backend's interpreter behave like that of a virtual environment."""

import os
import sys

from .layout import Bundle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HOST_PYTHONPATH = "_FREEZER_HOST_PYTHONPATH"


def become_ordinary(bundle: Bundle) -> None:
    # Libraries that see these marks take paths that only work in a classic freeze.
    for mark in ("frozen", "_MEIPASS"):
        sys.__dict__.pop(mark, None)
    sys.__dict__.update(
        executable=bundle.python,
        _base_executable=bundle.python,
        prefix=bundle.internal,
        exec_prefix=bundle.internal,
        base_prefix=bundle.internal,
        base_exec_prefix=bundle.internal,
        _stdlib_dir=bundle.stdlib,
        platlibdir="DLLs" if sys.platform == "win32" else "lib",
        dont_write_bytecode=True,
    )
    _give_back_environment(bundle)
    if os.environ.get("PYTHONUNBUFFERED", "0") not in ("", "0"):
        unbuffer()
    if encoding := os.environ.get("PYTHONIOENCODING"):
        name, _, errors = encoding.partition(":")
        _reconfigure((sys.stdin, sys.stdout), encoding=name or None, errors=errors or None)
        _reconfigure((sys.stderr,), encoding=name or None, errors="backslashreplace")
    for option in filter(None, os.environ.get("PYTHONWARNINGS", "").split(",")):
        filter_warnings(option)


def _give_back_environment(bundle: Bundle) -> None:
    """Children must not load this bundle's libraries, nor take themselves for part of it."""
    for name in [name for name in os.environ if name.startswith(("_PYI_", "NUITKA_"))]:
        del os.environ[name]
    os.environ.pop("LD_LIBRARY_PATH_ORIG", None)
    ours, _, callers = os.environ.get("LD_LIBRARY_PATH", "").partition(os.pathsep)
    if ours and os.path.realpath(ours) == bundle.internal:
        del os.environ["LD_LIBRARY_PATH"]
        if callers:
            os.environ["LD_LIBRARY_PATH"] = callers


def ignore_host_path() -> None:
    """Remember the caller's PYTHONPATH, so that the stand-in can tell it from what the app adds."""
    if os.environ.get("PYTHONPATH"):
        os.environ[HOST_PYTHONPATH] = os.environ["PYTHONPATH"]


def path_set_by_app() -> "list[str]":
    hosts = os.environ.get(HOST_PYTHONPATH, "").split(os.pathsep)
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    return [os.path.abspath(entry) for entry in entries if entry and entry not in hosts]


def add_site_packages(bundle: Bundle) -> None:
    import site

    site.PREFIXES[:] = [bundle.internal]
    site.ENABLE_USER_SITE = False
    site.setquit()
    site.setcopyright()
    site.sethelper()
    site.addsitedir(bundle.site_packages)


def unbuffer() -> None:
    import io

    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if isinstance(stream, io.TextIOWrapper):
            # Not FileIO, which would write to a Windows console in its code page.
            raw = open(stream.fileno(), "wb", buffering=0, closefd=False)  # noqa: SIM115
            raw.name = f"<{name}>"
            direct = io.TextIOWrapper(raw, stream.encoding, stream.errors, write_through=True)
            sys.__dict__.update({name: direct, f"__{name}__": direct})


def filter_warnings(option: str) -> None:
    import warnings

    sys.warnoptions.append(option)
    warnings._processoptions([option])  # type: ignore[attr-defined]


def _reconfigure(streams: "tuple[Any, ...]", **settings: "str | None") -> None:
    for stream in filter(None, streams):
        stream.reconfigure(**settings)
