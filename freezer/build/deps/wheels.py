"""One cached layer for each distribution: its files as installed, and their bytecode."""

import base64
import csv
import io
import posixpath
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from importlib.metadata import PathDistribution
from pathlib import Path

from freezer.base.errors import BuildError
from freezer.base.files import hash_file, worker_count
from freezer.base.modules import module_name
from freezer.base.progress import Step
from freezer.build import bytecode
from freezer.build.deps import commands, pruning
from freezer.build.deps.run_paths import give_run_paths
from freezer.cache.layer import Layer, LayerWriter, cached_layer
from freezer.cache.store import Cache, DamagedEntry
from freezer.ml import architectures
from freezer.python.environment import Environment, InstalledFile
from freezer.python.requested import RequestedPackage
from freezer.python.toolchain import Toolchain
from freezer.target.layout import INTERNAL, pack_path

_READS_SOURCE = (
    *(b"getsource", b"define_import_structure"),
    *(b"FunctionType(", b"copy_func("),  # these copy a function's bytecode, which compiled code does not have
)
_JITS = (b"jit.script", b"triton.jit", b"njit", b"numba.jit")


@dataclass(frozen=True)
class WheelMaker:
    cache: Cache
    toolchain: Toolchain
    rules: list[pruning.Rule]
    intact: Collection[str]
    environment: Callable[[], Environment]  # made only when a layer is not cached
    _installing: threading.Lock = field(default_factory=threading.Lock)

    def make_all(
        self, packages: Sequence[RequestedPackage], request: architectures.Request | None, step: Step
    ) -> dict[str, Layer]:
        step.expect(len(packages), "packages")
        # transformers comes last if it is pruned, since it must keep the architectures that the others import.
        last = [each for each in packages if request and each.name == "transformers" and each.name not in self.intact]
        first = [package for package in packages if package not in last]

        def make(package: RequestedPackage, request: architectures.Request | None = None) -> Layer:
            step.note(package.name)
            layer = self._layer(package, request, lambda: self._installed().files(package.name))
            step.advance()
            return layer

        # One more than the cores, so that some compile while others copy.
        pool = ThreadPoolExecutor(min(worker_count(), 8) + 1)
        try:
            layers = dict(zip((package.name for package in first), pool.map(make, first), strict=True))
        finally:
            pool.shutdown(cancel_futures=True)
        for package in last if request else ():
            hints = {name for layer in layers.values() for name in layer.facts["transformers_names"]}
            whole = architectures.Request(request.listed, tuple(sorted(hints.union(request.hints))))  # type: ignore[union-attr]
            layers[package.name] = make(package, whole)
        return layers

    def make_loose(self, name: str, files: Sequence[InstalledFile], also_recorded: Sequence[str] = ()) -> Layer:
        """Of files that no lock vouches for, such as a project's own."""
        identity = repr([[(file.path, file.sha256 or hash_file(file.source)) for file in files], also_recorded])
        return self._layer(RequestedPackage(name, "", identity), None, lambda: files, also_recorded, may_link=False)

    def _installed(self) -> Environment:
        with self._installing:
            return self.environment()

    def _layer(
        self,
        package: RequestedPackage,
        request: architectures.Request | None,
        list_files: Callable[[], Sequence[InstalledFile]],
        also_recorded: Sequence[str] = (),
        *,
        may_link: bool = True,
    ) -> Layer:
        is_intact, toolchain = package.name in self.intact, self.toolchain
        rules = [rule for rule in self.rules if rule.distribution == package.name and not is_intact]

        def fill(writer: LayerWriter) -> None:
            files = {file.path: file for file in list_files()}
            reasons = pruning.reasons_to_prune(rules, list(files))
            if request:
                selection = architectures.select({path: file.source for path, file in files.items()}, request)
                reasons.update(dict.fromkeys(selection.dropped_places, "transformers architectures"))
                writer.facts.update(dropped_modules=selection.dropped_modules, dropped_names=selection.dropped_names)
            pruned: Counter[str] = Counter()
            for path, reason in reasons.items():
                pruned[reason] += files[path].source.stat().st_size
            kept = [file for path, file in files.items() if path not in reasons]
            self._add_distribution(writer, package.name, kept, also_recorded, may_link=may_link)
            pruned["debugging symbols"] = writer.stripped_bytes
            writer.facts.update(pruned=+pruned, modules=_top_level_modules([*files, *also_recorded]))

        inputs = (package.name, package.identity, toolchain.target, toolchain.versions, is_intact, rules, request)
        return cached_layer(self.cache, self.cache.entry_path("wheels", *inputs), fill, toolchain)

    def _add_distribution(
        self,
        writer: LayerWriter,
        name: str,
        files: Sequence[InstalledFile],
        also_recorded: Sequence[str],
        may_link: bool,
    ) -> None:
        target = self.toolchain.target
        site_packages = target.layout.site_packages
        sources = {
            f"{site_packages}/{file.path}": file.source
            for file in files
            if bytecode.is_worth_compiling(file.path) and not file.path.startswith("../")
        }
        metadata = next((file for file in files if _is_metadata(file.path)), None)
        with ThreadPoolExecutor(1) as pool:
            compiling = pool.submit(bytecode.compile_sources, sources, self.toolchain.build_python, writer.scratch)
            for file in files:
                self._add_file(writer, name, file, may_link)
            entry_points = PathDistribution(metadata.source.parent).entry_points if metadata else ()
            for bundle_path, content in commands.commands_of(entry_points, target):
                writer.path_of(bundle_path).unlink(missing_ok=True)
                writer.write(bundle_path, content, is_program=True)
            if name not in self.intact and not target.is_windows:
                give_run_paths(writer)
            writer.facts.update(_survey(sources))
            if metadata:
                _write_record(writer, site_packages, posixpath.dirname(metadata.path), also_recorded)
            writer.write(pack_path(name), bytecode.pack(compiling.result().code))

    def _add_file(self, writer: LayerWriter, name: str, file: InstalledFile, may_link: bool) -> None:
        target = self.toolchain.target
        bundle_path = posixpath.normpath(f"{target.layout.site_packages}/{file.path}")
        if not bundle_path.startswith(f"{INTERNAL}/") or file.path.endswith(".dist-info/RECORD"):
            return
        if commands.is_python_script(file.path, file.source):
            if not file.path.endswith(".exe"):  # that is made again from its entry point
                writer.write(
                    bundle_path, commands.relocated(bundle_path, file.source.read_bytes(), target), is_program=True
                )
            return
        is_ours = may_link and file.source.is_relative_to(self.cache.root)
        writer.copy(bundle_path, file.source, strip=name not in self.intact, link=is_ours)
        if file.sha256 and file.sha256 != writer.files[bundle_path].sha256 and file.sha256 != hash_file(file.source):
            raise self._changed(name, file)

    def _changed(self, name: str, file: InstalledFile) -> BuildError:
        prefix = self._installed().prefix
        if prefix.is_relative_to(self.cache.root):
            error: BuildError = DamagedEntry(prefix)
            error.cause = f"{file.path} of {name} is not what its wheel holds."
            error.fix = f"Run `uv cache clean {name}`, then build again."
            return error
        return BuildError(
            f"{file.path} of {name} was changed or removed after it was installed in {prefix}.",
            f"Install {name} there again.",
        )


def _is_metadata(path: str) -> bool:
    return path.endswith(".dist-info/METADATA") and path.count("/") == 1


def _write_record(writer: LayerWriter, site_packages: str, dist_info: str, also_recorded: Sequence[str]) -> None:
    """Of the files as they ship, since some are stripped or relocated."""
    rows = [(path, "", "") for path in (*also_recorded, f"{dist_info}/RECORD")]
    for bundle_path, file in writer.files.items():
        digest = base64.urlsafe_b64encode(bytes.fromhex(file.sha256)).rstrip(b"=").decode()
        relative = bundle_path.removeprefix(f"{site_packages}/")
        relative = posixpath.relpath(bundle_path, site_packages) if relative == bundle_path else relative
        rows.append((relative, f"sha256={digest}", str(file.size)))
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(sorted(rows))
    writer.write(f"{site_packages}/{dist_info}/RECORD", text.getvalue().encode(errors="surrogateescape"))


def _top_level_modules(paths: Iterable[str]) -> list[str]:
    names = {module_name(path).partition(".")[0] for path in paths if path.endswith((".py", ".so", ".pyd"))}
    return sorted(filter(str.isidentifier, names))


def _survey(sources: dict[str, Path]) -> dict[str, list[str]]:
    reading, names = [], set()
    for bundle_path, path in sources.items():
        text = path.read_bytes()
        if any(word in text for word in (*_READS_SOURCE, *(_JITS if b"jit" in text else ()))):
            reading.append(bundle_path)
        if b"transformers" in text and "/site-packages/transformers/" not in bundle_path:
            names |= architectures.names_used_in(text.decode(errors="replace"))
    return {"reads_source": sorted(reading), "transformers_names": sorted(names)}
