"""Finds modules where they were when installed, and takes their code from the packs."""

import _frozen_importlib as bootstrap
import _frozen_importlib_external as external
import _imp
import os
import sys

from .compiled import CompiledModules
from .layout import Bundle
from .packs import Packs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from importlib.machinery import ModuleSpec
    from types import CodeType, ModuleType
    from typing import Any

_HELD_BY_INTERPRETER = (
    *("_collections_abc", "abc", "codecs", "encodings", "genericpath", "io"),
    *("ntpath", "os", "posixpath", "stat", "zipimport"),
)


class PackLoader(external.SourceFileLoader):
    """A source loader to every library that asks, so resources, tracebacks and `inspect` work as usual."""

    packs: Packs
    compiled: CompiledModules

    def get_code(self, fullname: "str | None") -> "CodeType | None":
        return self.packs.code(self.path) or super().get_code(self.name)

    def get_source(self, fullname: str) -> "str | None":
        return super().get_source(self.name) if os.path.exists(self.path) else self.packs.source(self.path)

    def exec_module(self, module: "ModuleType") -> None:
        if self.compiled.holds(self.path):
            self.compiled.execute(self.path, module)
        else:
            bootstrap._call_with_frames_removed(exec, self.get_code(self.name), module.__dict__)  # type: ignore[attr-defined]


class SourcelessFinder:
    """Finds what is on disk, and then the modules of the same folder that only a pack holds."""

    def __init__(self, files: external.FileFinder, packs: Packs, moved: "dict[str, str]") -> None:
        self.path = files.path
        self.invalidate_caches = files.invalidate_caches
        self._files, self._packs, self._moved = files, packs, moved

    def _folder_of(self, name: str) -> str:
        folder = os.path.join(self.path, name)
        return self._moved.get(folder, folder)

    def find_spec(self, fullname: str, target: "ModuleType | None" = None) -> "ModuleSpec | None":
        name = fullname.rpartition(".")[2]
        folder = self._folder_of(name)
        initialiser, module = os.path.join(folder, "__init__.py"), os.path.join(self.path, name + ".py")
        if self._packs.holds(initialiser):
            return external.spec_from_file_location(
                fullname, initialiser, loader=PackLoader(fullname, initialiser), submodule_search_locations=[folder]
            )
        spec = self._files.find_spec(fullname, target)
        if (spec is None or spec.loader is None) and self._packs.holds(module):
            return external.spec_from_file_location(fullname, module, loader=PackLoader(fullname, module))
        if spec is None and os.path.isdir(folder) and folder in self._moved.values():
            spec = bootstrap.ModuleSpec(fullname, None)
            spec.submodule_search_locations = [folder]
        return spec

    def iter_modules(self, prefix: str = "") -> "Iterator[tuple[str, bool]]":
        import pkgutil

        found = dict(pkgutil.iter_importer_modules(self._files))  # type: ignore[attr-defined]
        found.update((name[:-3], False) for name in self._packs.names_in(self.path) if name != "__init__.py")
        for name in os.listdir(self.path) if os.path.isdir(self.path) else ():
            if "." not in name and self._packs.holds(os.path.join(self._folder_of(name), "__init__.py")):
                found[name] = True
        return ((prefix + name, found[name]) for name in sorted(found))


class DataFinder(external.FileFinder):
    """A one-file executable may lie among other people's files. Of those beside it, only its data can be imported."""

    def __init__(self, path: str, loaders: "list[tuple[Any, list[str]]]", targets: "list[str]") -> None:
        super().__init__(path, *loaders)
        self._names = {target.partition("/")[0].partition(".")[0] for target in targets}
        self._places = tuple(os.path.join(path, target.partition("/")[0], "") for target in targets)

    def find_spec(self, fullname: str, target: "ModuleType | None" = None) -> "ModuleSpec | None":
        spec = super().find_spec(fullname, target) if fullname.rpartition(".")[2] in self._names else None
        if spec is None or spec.origin is None:
            return spec
        return spec if os.path.join(spec.origin, "").startswith(self._places) else None


class LeftOutFinder:
    """Asked last, it says which setting removed a module."""

    def __init__(self, reasons: "dict[str, tuple[str, bool]]") -> None:
        self._reasons = reasons

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> None:
        # importlib.util.find_spec is how libraries probe for optional packages, and it must answer None.
        if fullname not in self._reasons or sys._getframe(2).f_code.co_name != "_find_and_load_unlocked":
            return
        reason, optional = self._reasons[fullname]
        # transformers replaces the message of a ModuleNotFoundError with a guess of its own.
        error = ModuleNotFoundError if optional else ImportError
        raise error(f"No module named {fullname!r}: {reason}", name=fullname)


def install(bundle: Bundle) -> None:
    """Replace the backend's import machinery with Python's own, reading from the packs."""
    if sys.platform == "win32":
        os.add_dll_directory(bundle.internal)
    packs = PackLoader.packs = Packs(bundle)
    PackLoader.compiled = CompiledModules(bundle)
    moved = {bundle.path(old): bundle.path(new) for old, new in bundle.settings["moved"].items()}
    loaders: list[tuple[Any, list[str]]] = [
        (external.ExtensionFileLoader, _imp.extension_suffixes()),
        (PackLoader, [".py"]),
        (external.SourcelessFileLoader, [".pyc"]),
    ]

    roots = tuple(os.path.normcase(os.path.join(root, "")) for root in (bundle.root, bundle.shipped))

    def find_in_bundle(path: str) -> "Any":
        folder = os.path.abspath(path)
        if folder == bundle.root == bundle.home != bundle.shipped:
            return SourcelessFinder(DataFinder(folder, loaders, bundle.targets), packs, moved)
        if not os.path.normcase(folder + os.sep).startswith(roots):
            raise ImportError("not in the bundle")
        if packs.lacks_source(folder):
            return SourcelessFinder(external.FileFinder(folder, *loaders), packs, moved)
        if not os.path.isdir(folder):
            raise ImportError("not a folder")
        return external.FileFinder(folder, *loaders)

    sys.meta_path[:] = [bootstrap.BuiltinImporter, external.PathFinder, bootstrap.FrozenImporter]
    sys.meta_path.append(LeftOutFinder(bundle.settings["left_out"]))
    sys.path_hooks[:] = [find_in_bundle, external.FileFinder.path_hook(*external._get_supported_file_loaders())]  # type: ignore[attr-defined]
    sys.path[:] = [bundle.stdlib, bundle.extensions]
    sys.path_importer_cache.clear()
    sys.path.reverse()
    import zlib  # noqa: F401  (it unpacks every other module)

    sys.path.reverse()
    _replace_early_modules(bundle, packs)
    import zipimport

    sys.path_hooks.insert(1, zipimport.zipimporter)


def _replace_early_modules(bundle: Bundle, packs: Packs) -> None:
    """The backend has loaded some standard modules, from places that do not exist and without their extensions.

    They are forgotten, to be imported anew. Those that the interpreter holds on to are given their real place.
    """
    for name, module in list(sys.modules.items()):
        if getattr(module, "__name__", None) != name or name.startswith("importlib._bootstrap"):
            continue
        stem = os.path.join(bundle.stdlib, *name.split("."))
        path = os.path.join(stem, "__init__.py") if hasattr(module, "__path__") else stem + ".py"
        if not packs.holds(path):
            continue
        if name.partition(".")[0] not in _HELD_BY_INTERPRETER:
            del sys.modules[name]
            continue
        loader = PackLoader(name, path)
        spec = external.spec_from_file_location(name, path, loader=loader)
        module.__dict__.update(__file__=path, __loader__=loader, __spec__=spec)
        if hasattr(module, "__path__"):
            module.__path__ = [stem]
