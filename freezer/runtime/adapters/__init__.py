"""The few things that a module is told when it is imported, because it would not find its files in a bundle."""

import os
import sys

from .. import protocol
from ..layout import Bundle
from ..watching import after_import, before_import

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_PICKLERS_BY_VALUE = ("cloudpickle", "joblib.externals.cloudpickle", "ray.cloudpickle", "dill")
_SYSTEM_CERTIFICATES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)


def install(bundle: Bundle) -> None:
    settings = bundle.settings

    def adapt(module: str, adapter: str, function: str, *arguments: object) -> None:
        """The adapter is imported only if the module is."""
        after_import(module, lambda loaded: _function(adapter, function)(loaded, *arguments))

    if settings.cpp_library:
        path, release = settings.cpp_library
        _function("cpp_runtime", "load_newest")(bundle.path(path), release)
    if settings.holds_prefix:
        from .. import conda_prefix

        conda_prefix.hold(bundle.internal)
        after_import("subprocess", conda_prefix.pass_to_children)
    for module, variables in settings.on_import.items():
        before_import(module, _setter_of(bundle, variables))
    if settings.compiled:
        after_import("inspect", _allow_frames_without_bytecode)
        after_import("traceback", _allow_frames_without_bytecode)
    for module in _PICKLERS_BY_VALUE if settings.hide_source else ():
        adapt(module, "pickling", "teach")
    if settings.preload and "--multiprocessing-fork" in sys.argv:
        after_import("multiprocessing.spawn", lambda _: preload(bundle))
    if method := os.environ.get(protocol.START_METHOD):
        after_import("multiprocessing.context", lambda module: _set_default_start_method(module, method))
    if settings.left_out:
        sys.meta_path.append(_function("left_out", "LeftOutFinder")(settings.left_out))
    for module, (names, reason) in settings.left_out_names.items():
        adapt(module, "left_out", "explain_missing_names", names, reason)
    if any(item.hub for item in settings.data):
        adapt("huggingface_hub.file_download", "hub", "adapt_files", bundle)
        adapt("huggingface_hub._snapshot_download", "hub", "adapt_snapshots", bundle)
        adapt("huggingface_hub.hf_api", "hub", "adapt_revisions", bundle)
    adapt("transformers.utils.import_utils", "import_structure", "adapt", bundle.internal)
    adapt("venv", "plug_ins", "adapt_venv")
    adapt("dotenv.main", "settings_files", "adapt_dotenv", bundle)
    adapt("pydantic_settings.sources", "settings_files", "adapt_pydantic", bundle)


def _function(adapter: str, name: str) -> "Any":
    return getattr(__import__(f"{__name__}.{adapter}", fromlist=[name]), name)


def _setter_of(bundle: Bundle, variables: "dict[str, str]") -> "Callable[[], None]":
    def set_variables() -> None:
        for variable, path in variables.items():
            if variable != "SSL_CERT_FILE":
                os.environ.setdefault(variable, bundle.path(path))
            elif "SSL_CERT_DIR" not in os.environ:
                # OpenSSL knows one path. Prefer this system's certificates, then the bundled ones.
                os.environ.setdefault(variable, next(filter(os.path.isfile, _SYSTEM_CERTIFICATES), bundle.path(path)))

    return set_variables


def preload(bundle: Bundle) -> None:
    for name in bundle.settings.preload:
        __import__(name)


def _allow_frames_without_bytecode(module: "Any") -> None:
    """Those of compiled code."""
    if position_in := getattr(module, "_get_code_position", None):

        def position_if_known(code: object, offset: int) -> object:
            try:
                return position_in(code, offset)
            except StopIteration:
                return None, None, None, None

        module._get_code_position = position_if_known


def _set_default_start_method(context: "Any", method: str) -> None:
    """Change the default only, so that the app can still call set_start_method."""
    context._default_context._default_context = context._concrete_contexts[method]
