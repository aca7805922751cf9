"""Pinning the packages that build a source package. They write its metadata, and often generate its code.

Only a build shows them all, since a backend may ask for more than [build-system] lists. uv has no command that names
them, so it starts each build with `build_probe.py` in it. That also leaves fetching and credentials to uv.
"""

import json
import os
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path

from packaging.utils import canonicalize_name

from freezer.base.errors import FreezerError
from freezer.lock.declared.pyproject import indexed_build_requirements
from freezer.lock.declared.sources import ProjectSources
from freezer.lock.lockfile import LockedPackage
from freezer.lock.request import Request
from freezer.lock.requirements import Need, parse_need
from freezer.lock.solving.pinning import Pinning
from freezer.lock.solving.resolver import Resolver
from freezer.lock.tags import marker_for
from freezer.lock.uv import scratch_folder
from freezer.source.copies import copy_for_building
from freezer.source.project import tree_to_build
from freezer.target import PLATFORMS


@dataclass(frozen=True)
class Builders:
    request: Request
    sources: ProjectSources
    python: str  # the full version

    def pin(self, package: LockedPackage, earlier: Sequence[str]) -> tuple[str, ...]:
        """Lines of a constraints file. A package with no name is the app's project."""
        request, host = self.request, self.request.host
        with scratch_folder() as scratch:
            needs, installed = self._observe(package, scratch)
        preferred = [*map(self._as_pin, earlier), *installed]
        limits = os.environ.get("UV_BUILD_CONSTRAINT", "").split()
        limits = [name if "://" in name else os.path.abspath(name) for name in limits]
        sources = replace(self.sources.ways[0], constraint_files=tuple(limits), remote_files=(), flags=())
        resolver = Resolver(request.uv, self.python, request.recipe.folder, sources, needs, preferred=preferred)
        resolver = replace(
            resolver, host=host, subject=f"the [build-system] requires of {package.name or 'the project'}"
        )
        platforms = sorted(PLATFORMS.values(), key=lambda platform: platform != host)
        pinned = Pinning(platforms, (), lambda text: None).pin(resolver)
        users = defaultdict(list)
        for platform, pins in pinned.by_platform.items():
            for pin in (pin for pin in pins.values() if not pin.source):
                users[pin.name, pin.version].append((platform, pin))
        unchanged = {line.partition(" --hash")[0]: line for line in earlier if " --hash" in line}
        lines = []
        for (name, version), uses in sorted(users.items()):
            is_only = sum(other == name for other, _ in users) == 1
            marker = "" if is_only else marker_for([platform for platform, _ in uses], platforms)
            line = Need(name, specifier=f"=={version}", marker=marker).line("")
            hashes = sorted({digest for _, pin in uses for digest in pin.hashes})
            lines.append(unchanged.get(line) or line + "".join(f" --hash={digest}" for digest in hashes))
        return tuple(lines)

    def _as_pin(self, line: str) -> LockedPackage:
        need = parse_need(line, self.request.recipe.folder, "build-constraints")
        return LockedPackage(need.name, need.specifier.removeprefix("=="))

    def _observe(self, package: LockedPackage, scratch: Path) -> tuple[list[Need], list[LockedPackage]]:
        """The requirements, and the versions that uv took. Those are for freezer's Python, not the app's."""
        path = (
            (self.request.recipe.folder / package.source.path).resolve()
            if package.source and package.source.path
            else None
        )
        tree = path if path and path.is_dir() else None
        if tree:
            path = copy_for_building(tree_to_build(self.request.recipe, tree), scratch / "source")
        report = scratch / "report.json"
        try:
            self._start_build(package, path, report)
        except FreezerError:
            if not (report.exists() or tree):
                raise
        if not report.exists():  # uv's own backend is no Python program
            return indexed_build_requirements(tree) if tree else [], []
        seen = json.loads(report.read_bytes())
        (scratch / "seen").mkdir()
        (scratch / "seen" / "pyproject.toml").write_text(seen["pyproject"], encoding="utf-8")
        listed = indexed_build_requirements(tree or scratch / "seen")
        installed = {str(canonicalize_name(name)): version for name, version in seen["installed"].items()}
        asked = [Need(name) for name in installed.keys() - {need.name for need in listed}]
        return [*listed, *asked], [LockedPackage(name, version) for name, version in installed.items()]

    def _start_build(self, package: LockedPackage, path: Path | None, report: Path) -> None:
        scratch = report.parent
        (scratch / "probe").mkdir()
        (scratch / "probe" / "sitecustomize.py").write_bytes(files(__package__).joinpath("build_probe.py").read_bytes())
        variables = {"PYTHONPATH": str(scratch / "probe"), "FREEZER_BUILD_REPORT": str(report)}
        sources, settings = next(self.sources.ways_for(package.name)), {}
        command = ["pip", "install", "--requirements=source.txt", "--no-deps", "--target=built"]
        command += [f"--python={sys.executable}", f"--python-version={self.python}"]
        command += [f"--index-strategy={sources.strategy}", *sources.flags]
        if package.name:
            line, settings = self.sources.line(package, path), self.sources.settings_to_build(package.name, variables)
            command += [] if package.source else [f"--no-binary={package.name}"]
        else:
            assert path is not None
            line, variables["FREEZER_BUILD_FOLDER"] = path.as_uri(), str(path)
            sources = sources.with_variables(variables)
        (scratch / "source.txt").write_text("\n".join([*sources.as_lines(), line]), encoding="utf-8")
        unlogged = replace(self.request.uv, log=lambda line: None)
        unlogged.run(command, sources, scratch, f"Finding what builds {package.name or 'the project'}", settings)
