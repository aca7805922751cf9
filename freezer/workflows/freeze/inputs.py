"""What decides a bundle, besides the app's own files."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from freezer.build.app.files import AppFiles, find_app_files
from freezer.build.data import hub
from freezer.lock.lockfile import Lock
from freezer.python.app_project import BuiltProject
from freezer.recipe import Recipe
from freezer.target import DEFAULT_GLIBC, PLATFORMS, Platform, Target
from freezer.target.host import host_platform
from freezer.workflows.freeze.context import Context as Context
from freezer.workflows.freeze.environments import Environments


@dataclass(frozen=True)
class BuildInputs:
    recipe: Recipe
    lock: Lock
    target: Target
    own: BuiltProject | None = None  # what `[environment] project` built
    built: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # by each requirement that is a folder
    loaded_helpers: frozenset[str] | None = frozenset()  # the `glibc_helpers` that a case loaded; None counts all

    @property
    def is_native(self) -> bool:
        return self.target.platform == host_platform()

    def environments(self, context: Context) -> Environments:
        return Environments(self.recipe, self.lock, self.target, context, self.built)


def platforms_for(name: str | None) -> tuple[Platform, Platform]:
    """The platform to build for, and this machine's."""
    host = host_platform()
    return PLATFORMS[name] if name else host, host


def inputs_for(recipe: Recipe, lock: Lock, platform: Platform, context: Context) -> BuildInputs:
    """Runs the build backends of the project, and of the requirements that are folders."""
    target = Target(platform, lock.python, recipe.build.glibc or DEFAULT_GLIBC)
    environments = Environments(recipe, lock, target, context)
    own = environments.build_own()
    if own and "version" not in recipe.app.model_fields_set:
        recipe = recipe.model_copy(update={"app": recipe.app.model_copy(update={"version": own.version})})
    return BuildInputs(recipe, lock, target, own, environments.identify_folders())


def on_this_machine(inputs: BuildInputs, context: Context) -> BuildInputs:
    """The app's sources run here, whatever the bundle is for."""
    if inputs.is_native:
        return inputs
    here = inputs_for(inputs.recipe, inputs.lock, host_platform(), context)
    return replace(inputs, target=here.target, own=here.own, built=here.built)


def app_files(inputs: BuildInputs, dist: Path, context: Context) -> AppFiles:
    return find_app_files(inputs.recipe, dist, [context.cache.root], inputs.own, inputs.target)


def hub_models(recipe: Recipe, lock: Lock, context: Context) -> dict[str, hub.ModelFiles]:
    """By data target."""
    return hub.hub_models(recipe, lock, context.cache, offline=context.offline, progress=context.progress)
