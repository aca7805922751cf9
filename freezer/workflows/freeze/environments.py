"""The toolchain and the environments that a lock describes. Each is installed only when a step asks for it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from freezer.base.files import digest_of, hash_file
from freezer.cache.store import DamagedEntry
from freezer.lock.lockfile import Lock
from freezer.python.app_project import BuiltProject, built_identity, built_project
from freezer.python.conda_meta import CondaDistribution
from freezer.python.conda_prefix import CondaInstaller
from freezer.python.conda_wheels import install_distributions
from freezer.python.environment import Environment
from freezer.python.install import app_environment, pyinstaller_for_target, tool_environment_for
from freezer.python.interpreter import find_interpreter
from freezer.python.locked_toolchain import LockedToolchain
from freezer.python.requested import RequestedPackage, packages_for
from freezer.python.toolchain import HostToolchain, Toolchain
from freezer.recipe import Recipe
from freezer.target import Target
from freezer.target.host import host_platform
from freezer.workflows.freeze.context import Context


@dataclass(frozen=True)
class Environments:
    recipe: Recipe
    lock: Lock
    target: Target
    context: Context
    built: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # what `identify_folders` gave

    @cached_property
    def toolchain(self) -> Toolchain:
        context = self.context

        def patchelf() -> Path:
            return self.tools("patchelf").scripts / "patchelf"

        if conda := self.lock.conda:
            installer = CondaInstaller(context.cache, context.offline, context.progress)
            return LockedToolchain(self.target, host_platform(), conda, installer, patchelf)
        return HostToolchain(
            self.target, lambda: find_interpreter(self.recipe, self.lock, offline=context.offline), patchelf
        )

    @cached_property
    def packages(self) -> tuple[RequestedPackage, ...]:
        """What `app` holds, known without installing it."""
        from_conda = self._from_conda

        def as_built(one: RequestedPackage) -> RequestedPackage:
            version, contents = self.built[one.name]
            return RequestedPackage(one.name, version, digest_of(one.identity, contents))

        wheels = [
            as_built(one) if one.name in self.built else one
            for one in packages_for(self.recipe, self.lock, self.toolchain, self.context.cache)
            if one.name not in from_conda
        ]
        return (*wheels, *(RequestedPackage(name, one.version, one.identity) for name, one in from_conda.items()))

    @property
    def _from_conda(self) -> dict[str, CondaDistribution]:
        return self.toolchain.distributions if isinstance(self.toolchain, LockedToolchain) else {}

    @cached_property
    def app(self) -> Environment:
        context = self.context

        def make(folder: Path) -> Environment:
            pins = tuple(pin for pin in self.lock.packages if pin.name not in self._from_conda)
            wheels = replace(self.lock, packages=pins)
            made = app_environment(
                self.recipe, wheels, self.toolchain, folder, offline=context.offline, progress=context.progress
            )
            install_distributions(self._from_conda, made.site_packages)
            return made

        if self.recipe.environment.use:
            return make(context.cache.root)
        return Environment(self._installed(self.packages, make))

    def build_own(self) -> BuiltProject | None:
        """What `[environment] project` builds. It is no part of `packages` or `app`."""

        def entry(key: object, make: Callable[[Path], object]) -> Path:
            return self._installed(["project", key], make)

        context = self.context
        return built_project(
            self.recipe, self.lock, self.toolchain, entry, offline=context.offline, progress=context.progress
        )

    def identify_folders(self) -> dict[str, tuple[str, str]]:
        """What each requirement that is a folder builds now. A build backend can read anything, so it runs again."""
        recipe, context, found = self.recipe, self.context, {}
        for pin in self.lock.packages_on(self.target.platform):
            if pin.source and pin.source.path and (folder := (recipe.folder / pin.source.path).resolve()).is_dir():
                found[pin.name] = built_identity(
                    folder, recipe, self.lock, self.toolchain, offline=context.offline, progress=context.progress
                )
        return found

    def bootloaders(self) -> Path:
        """The folder with PyInstaller's ready launchers for the target."""
        context = self.context

        def make(folder: Path) -> None:
            pyinstaller_for_target(
                self.lock, self.toolchain, folder, offline=context.offline, progress=context.progress
            )

        if self.target.platform == self.toolchain.host:
            tools = self.tools("pyinstaller")
        else:
            tools = Environment(self._installed(["target", self.lock.tools], make))
        return next(tools.site_packages.glob("PyInstaller/bootloader/*/run*")).parent

    def tools(self, backend: str) -> Environment:
        context = self.context

        def make(folder: Path) -> None:
            tool_environment_for(
                self.lock, backend, self.toolchain, folder, offline=context.offline, progress=context.progress
            )

        tools = Environment(self._installed([backend, self.lock.tools], make))
        for metadata in tools.site_packages.glob("*.dist-info"):
            for file in tools.files(metadata.name.partition("-")[0]):
                if not file.source.is_file() or (file.sha256 and hash_file(file.source) != file.sha256):
                    raise DamagedEntry(tools.prefix)
        return tools

    def _installed(self, contents: object, make: Callable[[Path], object]) -> Path:
        cache, toolchain = self.context.cache, self.toolchain
        # An environment names its Python by its path.
        entry = cache.entry_path("environments", toolchain.interpreter.identity, toolchain.build_python, contents)
        return cache.environment(entry, make)
