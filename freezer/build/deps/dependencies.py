"""Plans the cached wheels and the standard library into a bundle, as `exclude`, `embed` and `intact` ask."""

import difflib
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path

from packaging.utils import canonicalize_name

from freezer.base.errors import UsageError
from freezer.base.modules import is_or_inside, module_name
from freezer.base.text import listed
from freezer.build import bytecode
from freezer.build.deps.selection import Unused
from freezer.build.deps.stdlib import STDLIB, StdlibFacts
from freezer.build.deps.wheels import Wheel
from freezer.build.plan import Part
from freezer.build.program import Source
from freezer.cache.layer import Layer
from freezer.python.install_order import install_order
from freezer.recipe import Build
from freezer.target import Target
from freezer.target.layout import INTERNAL, pack_path

_EXCLUDED = ("[build] exclude leaves it out of this bundle.", True)
_PRUNED = "[transformers] models leaves its architecture out of this bundle."


def shipped_wheels(wheels: Mapping[str, Wheel], build: Build) -> dict[str, Wheel]:
    """Those that `exclude` leaves, in the order of their installation."""
    shipped = {}
    for name in install_order({name: wheel.facts.requires for name, wheel in wheels.items()}):
        tops = wheels[name].facts.modules
        if _names(build.exclude, name) or (tops and set(tops) <= set(build.exclude)):
            _require_changeable(build, name, "exclude")
        else:
            shipped[name] = wheels[name]
    return shipped


def embedded_wheels(wheels: Mapping[str, Wheel], build: Build) -> set[str]:
    """Those that `embed` names, or names a module of."""
    if build.embed == "all":
        return set(wheels)
    require_known("embed", build.embed, wheels, {top for wheel in wheels.values() for top in wheel.facts.modules})
    tops = {name.partition(".")[0] for name in build.embed}
    return {name for name, wheel in wheels.items() if _names(build.embed, name) or tops & set(wheel.facts.modules)}


@dataclass
class Dependencies:
    """Of two distributions that own one file, the one that is added later wins."""

    target: Target
    build: Build
    compiles: bool  # embedded modules become compiled code, and not only bytecode
    packs: Mapping[str, Layer[object]]  # by distribution
    unused: Sequence[Unused]
    part: Part = field(default_factory=Part)
    to_compile: dict[str, dict[str, Source]] = field(default_factory=dict)  # by distribution and path in site-packages
    modules: set[str] = field(default_factory=set)
    pruned: Counter[str] = field(default_factory=Counter)
    _overwritten: dict[tuple[str, str], list[str]] = field(default_factory=dict)  # by loser and winner

    def add_stdlib(self, stdlib: Layer[StdlibFacts]) -> None:
        if needed := self.target.system.modules_to_start & set(self.build.exclude):
            raise UsageError(f"The executable needs {min(needed)} to start.", "Take it out of [build] exclude.")
        self.pruned.update(stdlib.facts.pruned)
        self._add_files(STDLIB, stdlib, "program", STDLIB)
        self.part.imports.on_import.update(stdlib.facts.on_import)
        self.part.imports.left_out.update(dict.fromkeys(self.build.exclude, _EXCLUDED))

    def add(self, name: str, wheel: Wheel, kind: str, owner: str) -> None:
        self.pruned.update(wheel.facts.pruned)
        self.modules.update(wheel.facts.modules)
        self._add_files(name, wheel, kind, owner, wheel.facts.reads_source)
        if dropped := wheel.facts.dropped:
            self.part.imports.left_out.update(dict.fromkeys(dropped.dropped_modules, (_PRUNED, False)))
            self.part.imports.left_out_names[name] = (f" {' '.join(dropped.dropped_names)} ", _PRUNED)

    def note_excluded(self, wheel: Wheel) -> None:
        self.pruned["[build] exclude"] += sum(file.size for file in wheel.files.values())
        self.part.imports.left_out.update(dict.fromkeys(wheel.facts.modules, _EXCLUDED))

    def warnings(self) -> Iterator[str]:
        for (loser, winner), paths in self._overwritten.items():
            yield (
                f"{loser} and {winner} both have {listed(paths, 3)}, with different contents. Those of {winner} ship, "
                f'as pip installs it last. To take the others, add "{winner}" to [build] exclude.'
            )

    def _add_files(
        self, name: str, layer: Layer[object], kind: str, owner: str, reads_source: Collection[str] = ()
    ) -> None:
        if excluded := self._excluded(layer):
            _require_changeable(self.build, name, "exclude")
            self.pruned["[build] exclude"] += sum(layer.files[path].size for path in excluded)
        unused = self._leave_out_unused(name, layer, excluded)
        embedded = self._embedded(name, layer) - excluded if kind == "dependencies" else set()
        pack, packed = pack_path(name), self.packs.get(name)
        code = bytecode.unpack(packed.read(pack)) if packed and (excluded or embedded) else {}
        embedded &= code.keys()
        # A distribution that reads its own source anywhere may read it everywhere, as torch and transformers do.
        hidden = set() if reads_source else embedded
        gone = excluded | unused | hidden
        paths = [path for path in layer.files if path not in gone]
        for path in filter(self.part.files.__contains__, paths):
            if (other := self.part.files[path]).sha256 != layer.files[path].sha256:
                self._overwritten.setdefault((other.owner, name), []).append(self._relative(path))
        self.part.add_layer(layer, kind, owner, paths)
        self.part.folders.update(path.rpartition("/")[0] for path in hidden)
        for path in sorted(embedded.difference(reads_source) if self.compiles else ()):
            if not any(is_or_inside(module_name(self._relative(path)), each) for each in self.build.uncompiled):
                layer.read(path)  # the compiler would not notice a damaged file
                source = Source(path, Path(layer.source_of(path)), layer.files[path].sha256)
                self.to_compile.setdefault(name, {})[self._relative(path)] = source
                code[path] = b""
        if packed:
            self.part.imports.packs.insert(0, (pack, not hidden))
            self.part.add_layer(packed, kind, owner, [pack])
        if code:
            kept = {path: content for path, content in code.items() if path not in excluded}
            self.part.add_bytes(pack, bytecode.pack(kept), kind, owner)

    def _leave_out_unused(self, name: str, layer: Layer[object], excluded: Set[str]) -> set[str]:
        reason = f'nothing in the app was seen to need it. To ship it, add "{name}" to [build] intact.'
        paths: set[str] = set()
        for unused in (unused for unused in self.unused if unused.owner == name):
            paths.update(unused.paths)
            self.pruned[unused.reason] += sum(layer.files[path].size for path in unused.paths if path not in excluded)
            self.part.imports.left_out.update(dict.fromkeys(unused.modules, (reason, True)))
            if not unused.modules:
                self.part.imports.left_out_files.update(dict.fromkeys(unused.paths, reason))
        return paths

    def _relative(self, bundle_path: str) -> str:
        return bundle_path.removeprefix(f"{self.target.layout.site_packages}/")

    def _excluded(self, layer: Layer[object]) -> set[str]:
        names = [re.escape(name.replace(".", "/")) for name in self.build.exclude]
        if not names:
            return set()
        layout = self.target.layout
        roots = "|".join(map(re.escape, (layout.site_packages, layout.extensions, layout.stdlib)))
        pattern = rf"({roots})/({'|'.join(names)})(/|\.py$|\.[^/]*(so|pyd)$)"
        if "tkinter" in self.build.exclude:
            pattern += rf"|({roots})/_tkinter\.|{INTERNAL}/tcltk/"
        return set(filter(re.compile(pattern).match, layer.files))

    def _embedded(self, name: str, layer: Layer[object]) -> set[str]:
        requested = self.build.embed
        if not requested or (requested == "all" and _names(self.build.intact, name)):
            return set()
        whole = requested == "all" or _names(requested, name)
        modules = {
            path: module_name(self._relative(path))
            for path in layer.files
            if path.endswith(".py") and self._relative(path).count(".") == 1
        }
        embedded = {
            path
            for path, module in modules.items()
            if all(part.isidentifier() for part in module.split("."))
            and (whole or any(is_or_inside(module, package) for package in requested))
            and not {"tests", "testing", "conftest"} & set(module.split("."))
        }
        if embedded:
            _require_changeable(self.build, name, "embed")
        return embedded


def require_known(
    key: str, names: Collection[str], distributions: Collection[str], modules: Collection[str] = ()
) -> None:
    for name in names:
        if canonicalize_name(name) not in distributions and name.partition(".")[0] not in modules:
            near = difflib.get_close_matches(name, [*distributions, *modules], n=1)
            raise UsageError(
                f"[build] {key} names {name!r}, which no locked distribution provides.",
                f"Did you mean {near[0]!r}?" if near else f"Add it to the requirements, or take it out of {key}.",
            )


def _require_changeable(build: Build, name: str, key: str) -> None:
    if name != STDLIB and _names(build.intact, name):
        raise UsageError(f"[build] intact names {name}, which [build] {key} would change.", "Keep one of the two.")


def _names(names: Collection[str], distribution: str) -> bool:
    return any(canonicalize_name(name) == distribution for name in names)
