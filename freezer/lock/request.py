"""What a recipe asks of its lock. No process starts here, unless a build backend computes the dependencies."""

import sys
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from freezer.base.errors import UsageError
from freezer.base.progress import Progress
from freezer.base.text import read_toml
from freezer.lock.conda import CondaRequest, compiler_for
from freezer.lock.declared.backend import Backend
from freezer.lock.declared.changes import Reader, short_digest, stated_dependencies
from freezer.lock.declared.files import read_requirements
from freezer.lock.declared.pyproject import (
    has_dynamic,
    indexed_build_requirements,
    is_pylock,
    is_script,
    workspace_root,
)
from freezer.lock.declared.sources import project_sources
from freezer.lock.existing import existing_environment_version
from freezer.lock.lockfile import Inputs, Lock
from freezer.lock.requirements import ProjectFiles, Requirements, relative_path
from freezer.lock.sources import expand_variables, redact
from freezer.lock.tags import minor
from freezer.lock.uv import Uv
from freezer.recipe import Recipe
from freezer.source.project import tree_to_build
from freezer.target import DEFAULT_GLIBC, PYTHONS, Platform, compiles_across

LATEST_PATCH = 99
_SOURCE_OPTIONS = ("index-url", "extra-index-url", "find-links")
_RECORDED_OPTIONS = ("requirement", "constraint", "pre", "no-binary", "only-binary", "prefer-binary", "config-settings")


@dataclass(frozen=True)
class Request:
    recipe: Recipe
    platform: Platform  # the one that must be covered
    host: Platform
    requirements: Requirements
    python: str  # "3.11", or "3.11.7" where that was asked for
    conda: CondaRequest | None  # None for the build machine's own interpreter
    inputs: Inputs
    uv: Uv
    reader: Reader

    @property
    def short_python(self) -> str:
        return ".".join(self.python.split(".")[:2])


def request_for(
    recipe: Recipe,
    platform: Platform,
    host: Platform,
    old: Lock | None,
    *,
    upgrading: bool,
    offline: bool,
    progress: Progress,
) -> Request:
    """Where the recipe is silent the old lock decides, except that an upgrade takes the default interpreter."""
    settings, requirements = recipe.environment, read_requirements(recipe)
    uv = Uv(offline, progress.log, requirements.secrets())

    def backend() -> Backend:
        sources = project_sources(requirements, (), offline=offline).ways[0]
        pins = old.build_constraints if old and not upgrading else ()
        return Backend(uv, sources, partial(tree_to_build, recipe), pins)

    reader = Reader(backend)
    python = _python(recipe, requirements, old, reader)
    specs = tuple(sorted({*settings.conda, *(requirements.conda.specs if requirements.conda else ())}))
    stays_host = old and not old.conda and not (old.inputs.existing_environment or upgrading or specs)
    if specs and settings.interpreter == "host":
        raise UsageError(
            f"The conda packages {', '.join(specs)} need the locked interpreter.",
            'Remove interpreter = "host" from [environment].',
        )
    conda = None
    if not settings.use and (settings.interpreter or ("host" if stays_host else "locked")) == "locked":
        glibc = min(recipe.build.glibc or DEFAULT_GLIBC, DEFAULT_GLIBC, key=minor)
        compiles = recipe.build.backend == "nuitka" and compiles_across(host, platform)
        conda = CondaRequest(host, python, specs, glibc, (compiler_for(platform),) if compiles else ())
    inputs = _inputs(recipe, requirements, reader)
    return Request(recipe, platform, host, requirements, python, conda, inputs, uv, reader)


def _python(recipe: Recipe, requirements: Requirements, old: Lock | None, reader: Reader) -> str:
    asked = existing_environment_version(recipe) or recipe.environment.python
    asked = asked or (requirements.conda.python if requirements.conda else None)
    choices = [asked] if asked else [*([old.python] if old else []), "{}.{}".format(*sys.version_info)]
    files = requirements.project
    # A list of requirements has its say until there is a lock, and later too where no backend must run for it.
    if files is None or (not files.is_app and (asked or (old and not _is_stated(files)))):
        return choices[0]
    allowed = reader.declared(files).pythons
    # Failing those, the nearest to freezer's own: the newest Python often lacks wheels. The newer wins a tie.
    others = [] if asked else sorted(PYTHONS, key=lambda one: (abs(minor(one) - sys.version_info.minor), -minor(one)))
    for choice in (*choices, *others):
        patches = [choice] if choice.count(".") == 2 else [f"{choice}.{patch}" for patch in range(LATEST_PATCH)]
        if any(map(allowed.contains, patches)):
            return choice
    raise UsageError(
        f"{files.declaration} requires Python {allowed}, and "
        + (f"the recipe asks for {asked}." if asked else f"freezer supports {PYTHONS[0]} to {PYTHONS[-1]}."),
        "Change [environment] python, or the project's requirement.",
    )


def _is_stated(files: ProjectFiles) -> bool:
    return is_script(files.declaration) or not has_dynamic(files.folder)


def _inputs(recipe: Recipe, requirements: Requirements, reader: Reader) -> Inputs:
    files, folder = requirements.project, recipe.folder
    secrets = requirements.secrets()
    needs = (replace(need, url=redact(expand_variables(need.url), secrets)) for need in requirements.needs)
    lines = {need.recorded(folder) for need in needs}
    if files and is_pylock(files.declaration) and (groups := read_toml(files.declaration).get("default-groups")):
        lines.add(f"default-groups = {groups}")
    for name, value, _ in requirements.options:
        if name in _RECORDED_OPTIONS:
            lines.add(f"--{name} {redact(value)}".strip())
    builders = indexed_build_requirements(files.folder) if files and files.is_app else []
    recorded = recorded_files(files, folder) if files else {}
    return Inputs(
        requirements=tuple(sorted({*lines, *computed_requirements(files, reader)})),
        constraints=tuple(sorted({need.recorded(folder) for need in requirements.constraints})),
        device=recipe.torch.device or "",
        existing_environment=bool(recipe.environment.use),
        files=tuple(f"{name} ({short_digest(stated_dependencies(path))})" for name, path in sorted(recorded.items())),
        extras=files.extras if files else (),
        groups=files.groups if files else (),
        build_requirements=tuple(sorted(need.line("") for need in builders)),
        own_sources=sum(name in _SOURCE_OPTIONS for name, _, _ in requirements.options),
    )


def computed_requirements(files: ProjectFiles | None, reader: Reader) -> list[str]:
    if files is None or is_script(files.declaration) or is_pylock(files.declaration) or files.declaration == files.lock:
        return []
    return reader.computed(files.folder, files.extras)


def recorded_files(files: ProjectFiles, folder: Path) -> dict[str, Path]:
    """By the name that the lock shows: the file or project whose dependencies count."""
    paths = {files.declaration: files.declaration}
    if not (is_script(files.declaration) or is_pylock(files.declaration)):
        root = workspace_root(files.folder)
        paths = {root / "pyproject.toml": root} if root != files.folder else {}
        paths[files.declaration] = files.folder
    if files.lock:
        paths[files.lock] = files.lock
    return {relative_path(shown, folder): path for shown, path in paths.items()}
