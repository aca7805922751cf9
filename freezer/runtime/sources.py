"""Shows the sources that ship compressed to everything that reads Python's lines: tracebacks, warnings, inspect."""

import sys

from .importer import PackLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def read_packed_lines(linecache: "Any") -> None:
    from_file = linecache.updatecache

    def updatecache(filename: str, module_globals: "dict[str, Any] | None" = None) -> "list[str]":
        source = PackLoader.packs.source(filename) if filename.endswith(".py") else None
        if source is None:
            return from_file(filename, module_globals)  # type: ignore[no-any-return]
        import io

        lines = io.StringIO(source).readlines()
        linecache.cache[filename] = (len(source), None, lines, filename)
        return lines

    linecache.updatecache = updatecache


def know_packed_files(inspect: "Any") -> None:
    """For a file that is not on disk, inspect would resolve the path of every loaded module."""
    search = inspect.getsourcefile

    def getsourcefile(object: "Any") -> "Any":
        path = inspect.getfile(object)
        return path if PackLoader.packs.holds(path) else search(object)

    inspect.getsourcefile = getsourcefile


def print_tracebacks_in_python() -> None:
    """Before 3.13 the interpreter prints an uncaught exception from C, which reads only real files."""
    if sys.version_info < (3, 13):
        sys.excepthook = sys.__excepthook__ = _print_exception


def print_thread_tracebacks_in_python(threading: "Any") -> None:
    def print_exception(failure: "Any") -> None:
        if failure.exc_type is not SystemExit and sys.stderr:
            name = failure.thread.name if failure.thread else threading.get_ident()
            print(f"Exception in thread {name}:", file=sys.stderr, flush=True)
            _print_exception(failure.exc_type, failure.exc_value, failure.exc_traceback)

    if sys.version_info < (3, 13):
        threading.excepthook = threading.__excepthook__ = print_exception


def _print_exception(*exception: "Any") -> None:
    import traceback

    if sys.stderr:
        traceback.print_exception(*exception)
        sys.stderr.flush()
