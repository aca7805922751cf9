"""Small corrections to modules that would otherwise look for files of the machine that built the bundle."""

import os
import sys

from . import protocol, shortcuts, sources
from .importer import PackLoader
from .layout import Bundle
from .watching import adapt_after_import

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_SYSTEM_CERTIFICATES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)


def install(bundle: Bundle) -> None:
    adapters: dict[str, Callable[[Any], None]] = {
        "runpy": _run_packed_scripts,
        "inspect": lambda module: _adapt_inspect(module, bundle),
        "dataclasses": shortcuts.compile_methods_once,
        "traceback": _allow_frames_without_bytecode,
        "_ssl": lambda module: _find_certificates(module, bundle),
        "_tkinter": lambda module: _find_tcl(bundle),
    }
    if bundle.settings["source_packs"]:
        sources.print_tracebacks_in_python()
        adapters["linecache"] = sources.read_packed_lines
        adapters["threading"] = sources.print_thread_tracebacks_in_python
    for package, (names, reason) in bundle.settings["left_out_names"].items():
        adapters[package] = lambda module, names=names, reason=reason: _explain_missing(module, names, reason)  # type: ignore[misc]
    if method := os.environ.get(protocol.START_METHOD):
        adapters["multiprocessing.context"] = lambda module: _set_default_start_method(module, method)
    adapt_after_import(adapters)


def _run_packed_scripts(runpy: "Any") -> None:
    """Spawned workers run the main script again by its path, where no file may be."""
    from_file = runpy._get_code_from_file

    def from_pack_or_file(*arguments: str) -> "Any":
        path = os.path.abspath(os.fsdecode(arguments[-1]))
        code = PackLoader.packs.code(path)
        if code is None:
            return from_file(*arguments)
        return (code, path) if len(arguments) == 2 else code  # the signature differs between patch releases

    runpy._get_code_from_file = from_pack_or_file


def _adapt_inspect(inspect: "Any", bundle: Bundle) -> None:
    if bundle.settings["source_packs"]:
        sources.know_packed_files(inspect)
    _allow_frames_without_bytecode(inspect)
    shortcuts.find_modules_of_frames(inspect, bundle.site_packages)


def _allow_frames_without_bytecode(module: "Any") -> None:
    """Under Nuitka every stack starts in one, that of the boot script."""
    if position_in := getattr(module, "_get_code_position", None):

        def position_if_known(code: object, offset: int) -> object:
            try:
                return position_in(code, offset)
            except StopIteration:
                return None, None, None, None

        module._get_code_position = position_if_known


def _find_certificates(ssl: "Any", bundle: Bundle) -> None:
    """OpenSSL knows one distribution's path. Prefer this system's certificates, then the bundled ones."""
    file_variable, file, folder_variable, _ = ssl.get_default_verify_paths()
    if sys.platform == "win32" or file_variable in os.environ or folder_variable in os.environ:
        return
    if not os.path.isfile(file):
        bundled = os.path.join(bundle.internal, "cacert.pem")
        os.environ[file_variable] = next(filter(os.path.isfile, _SYSTEM_CERTIFICATES), bundled)


def _find_tcl(bundle: Bundle) -> None:
    for variable, folder in (("TCL_LIBRARY", "tcl"), ("TK_LIBRARY", "tk")):
        if os.path.isdir(path := os.path.join(bundle.internal, "tcltk", folder)):
            os.environ[variable] = path


def _set_default_start_method(context: "Any", method: str) -> None:
    """Change the default only, so that the app can still call set_start_method."""
    context._default_context._default_context = context._concrete_contexts[method]


def _explain_missing(package: "Any", names: str, reason: str) -> None:
    """A package that exports names lazily would only say that it has no such attribute."""
    look_up = getattr(type(package), "__getattr__", None)
    if look_up is None:
        return

    def look_up_or_explain(module: "Any", name: str) -> "Any":
        try:
            return look_up(module, name)
        except AttributeError:
            # By name, since transformers replaces its own module with a second copy.
            if module.__name__ == package.__name__ and f" {name} " in names:
                raise ImportError(f"{name} is not in this bundle: {reason}", name=package.__name__) from None
            raise

    type(package).__getattr__ = look_up_or_explain
