"""Runs a script, a module or a function as `__main__`, the way `python` does."""

import builtins
import os
import sys

from .importer import PackLoader
from .layout import Bundle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType, TracebackType
    from typing import Any


def new_main() -> "ModuleType":
    # The backend's own __main__ is still running, and must not be collected.
    sys.modules.setdefault("_freezer.boot", sys.modules["__main__"])
    module = sys.modules["__main__"] = type(sys)("__main__")
    module.__dict__.update(__builtins__=builtins, __annotations__={})
    return module


def run_script(path: str) -> None:
    module = new_main()
    loader = PackLoader("__main__", path)
    module.__dict__.update(__file__=path, __loader__=loader, __cached__=None)
    if PackLoader.packs.holds(path):
        loader.exec_module(module)
    else:
        exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), module.__dict__)


def run_module(name: str, *, as_argv: bool) -> None:
    import runpy

    module = new_main()
    try:
        _, spec, code = runpy._get_module_details(name, runpy._Error)  # type: ignore[attr-defined]
    except runpy._Error as error:  # type: ignore[attr-defined]
        sys.exit(f"{sys.executable}: {error}")
    if as_argv:
        sys.argv[0] = spec.origin
    module.__dict__.update(__file__=spec.origin, __loader__=spec.loader, __package__=spec.parent, __spec__=spec)
    if PackLoader.compiled.holds(spec.origin):
        PackLoader.compiled.execute(spec.origin, module)
    else:
        exec(code, module.__dict__)


def run_entry(bundle: Bundle) -> None:
    kind, place, function = bundle.settings["entry"]
    if kind == "script":
        run_script(bundle.path(place))
    elif kind == "module":
        run_module(place, as_argv=False)
    else:
        new_main()
        sys.exit(find_function(place, function)())


def find_function(module: str, function: str) -> "Any":
    __import__(module)
    target = sys.modules[module]
    for attribute in function.split("."):
        target = getattr(target, attribute)
    return target


def report_as_python_does(work: "Callable[[], None]") -> None:
    """Keep an uncaught exception from the backend, which would add frames and words of its own."""
    try:
        work()
    except SystemExit:
        raise
    except BaseException as error:
        error.__traceback__ = _without_runtime(error.__traceback__)
        sys.last_type, sys.last_value, sys.last_traceback = type(error), error, error.__traceback__
        sys.excepthook(type(error), error, error.__traceback__)
        if isinstance(error, KeyboardInterrupt):
            _end_by_interrupt()
        raise SystemExit(1) from None


def _without_runtime(traceback: "TracebackType | None") -> "TracebackType | None":
    kept = []
    while traceback:
        if not traceback.tb_frame.f_code.co_filename.startswith(("<freezer", "<frozen importlib")):
            kept.append(traceback)
        traceback = traceback.tb_next
    for entry in reversed(kept):
        entry.tb_next, traceback = traceback, entry
    return traceback


def _end_by_interrupt() -> None:
    """A shell stops a loop only when the program died of the signal, so do that once the clean-up is done."""
    import atexit
    import signal

    if threading := sys.modules.get("threading"):
        threading._shutdown()
    atexit._run_exitfuncs()
    sys.modules["__main__"].__dict__.clear()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    if sys.platform != "win32":
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.kill(os.getpid(), signal.SIGINT)
    raise SystemExit(130)
