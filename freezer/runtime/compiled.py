"""Runs the modules that Nuitka compiled, each in the place that its source had."""

import _frozen_importlib as bootstrap
import _frozen_importlib_external as external
import sys

from .layout import Bundle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

_IDENTITY = ("__name__", "__file__", "__path__", "__package__", "__loader__", "__spec__")


class CompiledModules:
    def __init__(self, bundle: Bundle) -> None:
        self._library_of = {
            bundle.path(path): (bundle.path(library), name)
            for library, modules in bundle.settings["compiled"].items()
            for name, path in modules.items()
        }
        self._loaders: dict[str, Any] = {}
        self._interrupted: list[ModuleType] = []  # compiled code goes on using their globals

    def holds(self, path: str) -> bool:
        return path in self._library_of

    def use_bytecode(self, names: "list[str]") -> None:
        swapped = set(names)
        self._library_of = {path: entry for path, entry in self._library_of.items() if entry[1] not in swapped}

    def execute(self, path: str, module: "ModuleType") -> None:
        # Compiled code has one set of globals, so a second execution (a reload) has to use the bytecode.
        library, name = self._library_of.pop(path)
        loader = self._loaders.get(library) or self._loaders.setdefault(library, _open(library))
        plain_spec = bootstrap.ModuleSpec(name, loader)
        identity = {key: value for key, value in module.__dict__.items() if key in _IDENTITY}
        module.__dict__.update(__spec__=_RestoringSpec(name, module, identity), __name__=name)
        try:
            loader.exec_module(module)
        except BaseException:
            # After any exception, sys.exit() too, Nuitka forgets the module, and its functions crash when an exit
            # handler or a thread calls them. Creating one gives them a module again; their globals are unaffected.
            loader.create_module(plain_spec).__dict__.update(identity, __builtins__=module.__dict__["__builtins__"])
            self._interrupted.append(module)
            raise


def _open(library: str) -> "Any":
    """Load a library of compiled modules, and take its importer back out of Python's hands."""
    name = library.replace("\\", "/").rpartition("/")[2].partition(".")[0]
    finders, hooks = list(sys.meta_path), list(sys.path_hooks)
    spec = external.spec_from_file_location(name, library)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = bootstrap.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.__spec__ = spec  # the library swallows the next such assignment to any module
    (loader,) = (finder for finder in sys.meta_path if not any(finder is known for known in finders))
    sys.meta_path.remove(loader)
    sys.path_hooks[:] = hooks
    return loader


class _RestoringSpec(bootstrap.ModuleSpec):
    """Compiled code starts by setting its own name, paths and loader, and then describes itself to its spec.
    That is the last moment before the app's code at which the right values can be put back.
    """

    def __init__(self, name: str, module: "ModuleType", identity: "dict[str, Any]") -> None:
        last = "submodule_search_locations" if hasattr(module, "__path__") else "has_location"
        self.__dict__.update(
            bootstrap.ModuleSpec(name, None).__dict__,
            restore=(module, last, identity),
        )

    def __setattr__(self, attribute: str, value: object) -> None:
        module, last, attributes = self.__dict__["restore"]
        if attribute == last:
            module.__dict__.update(attributes)
