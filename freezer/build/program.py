"""What the backends make, each cached by its inputs: the executables, and libraries of compiled modules."""

import os
import posixpath
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from freezer.base.modules import module_name
from freezer.build.backends import Backend, Compiler, Job, backend_named
from freezer.build.backends.appearance import Appearance
from freezer.build.backends.base import BOOT_SCRIPT, Requests
from freezer.build.backends.pyinstaller import BASE_LIBRARY, PyInstaller, base_library, bootloader_executable
from freezer.build.plan import Part
from freezer.cache.keys import InputFile, Keyed
from freezer.cache.layer import LayerWriter, make_layer
from freezer.cache.store import Cache
from freezer.python.environment import Environment
from freezer.python.toolchain import Toolchain
from freezer.recipe import Recipe
from freezer.target.layout import INTERNAL

_EXECUTABLE = "executable"  # only in a layer: each command gets a copy under its own name
_BASE_LIBRARY = f"{INTERNAL}/{BASE_LIBRARY}"
_LONGEST_FILE_ARGUMENT = 200


@dataclass(frozen=True)
class Source:
    bundle_path: str
    path: Path
    sha256: str


@dataclass(frozen=True)
class Launchers:
    part: Part
    interpreters: dict[str, str]  # by executable: the bundle path of the Python that it starts
    requests: Requests


@dataclass(frozen=True)
class ProgramMaker:
    cache: Cache
    recipe: Recipe
    toolchain: Toolchain
    locked_tools: object  # with the toolchain, all that decides a backend's output, its input aside
    tools: Callable[[str], Environment]  # made only when a part is not cached
    bootloaders: Callable[[], Path]
    log: Callable[[str], None]

    @cached_property
    def backend(self) -> Backend:
        return backend_named(self.recipe.build.backend)

    @cached_property
    def appearances(self) -> dict[str, Appearance | None]:
        """By command. None on a system whose executables have no resources."""
        app, (first, _) = self.recipe.app, self._appearance_and_other_arguments
        if first is None:
            return dict.fromkeys(app.all_commands)
        further = {name: first.for_command(name, command, self.recipe.folder) for name, command in app.commands.items()}
        return {app.name: first, **further}

    @property
    def windowed(self) -> tuple[str, ...]:
        """The executables that open no console. On Linux, their menu entries open no terminal."""
        commands = self.recipe.app.all_commands
        names = [name for name, appearance in self.appearances.items() if not (appearance or commands[name]).console]
        return tuple(map(self.toolchain.target.executable, names))

    @cached_property
    def requests(self) -> Requests:
        """Not cached, since the arguments may name any file, by a glob too."""
        _, arguments = self._appearance_and_other_arguments
        with tempfile.TemporaryDirectory(prefix="freezer-") as work:
            return self.backend.requests(replace(self.job(Path(work)), arguments=arguments))

    @property
    def optimize(self) -> int:
        """The level of `python -O` that the app runs with, and so that its code is compiled for."""
        variable = self.recipe.app.env.get("PYTHONOPTIMIZE", "")
        from_variable = int(variable) if variable.isdigit() else int(bool(variable))
        from_options = sum(len(option) - 1 for option in self.requests.python_options if option in ("-O", "-OO"))
        return min(max(from_variable, from_options), 2)

    @cached_property
    def _appearance_and_other_arguments(self) -> tuple[Appearance | None, Sequence[str]]:
        arguments = self.backend.arguments(self.recipe.build)
        if not self.toolchain.target.system.has_resources:
            return None, arguments
        return self.backend.appearance(Appearance.of(self.recipe), arguments, self.recipe.folder)

    def launchers(self) -> Launchers:
        """PyInstaller's bootloader serves both backends: all that it does is start the bundle's Python."""
        part, target = Part(), self.toolchain.target
        files = {path: InputFile.of(source) for path, source in self.requests.files.items()}
        if files:
            layer = make_layer(self.cache, "programs", _copy_files, self.toolchain, files)
            part.add_layer(layer, "program", self.backend.name)
        interpreters = {}
        for name, appearance in self.appearances.items():
            executable = target.executable(name)
            self._add_launcher(part, executable, appearance)
            interpreters[executable] = self._add_interpreter(part, name, appearance)
        return Launchers(part, interpreters, self.requests)

    def _add_launcher(self, part: Part, executable: str, appearance: Appearance | None) -> None:
        job, script = self.keyed_job(), InputFile.of(BOOT_SCRIPT)
        layer = make_layer(self.cache, "programs", _make_launcher, self.toolchain, job, script, appearance)
        part.add_layer(layer, "program", PyInstaller.name, [_BASE_LIBRARY])
        part.add_from(layer, _EXECUTABLE, executable, "program", PyInstaller.name)
        # A bootloader opens this library by name, and it has to ship like one that is linked.
        owner, binary = part.binaries[executable]
        library = posixpath.basename(self.toolchain.target.layout.python_library)
        part.binaries[executable] = (owner, binary._replace(needed=[*binary.needed, library]))

    def _add_interpreter(self, part: Part, name: str, appearance: Appearance | None) -> str:
        """The interpreter's process owns the app's windows, so the taskbar shows its name and its icon.

        The plain one is always a console program, which commands and trials can rely on. A command that looks
        different gets a copy under its own name.
        """
        plain, first = self.toolchain.target.layout.python, self.appearances[self.recipe.app.name]
        if appearance is None or first is None:
            return plain
        is_plain = appearance.console and appearance.icon == first.icon
        # Not the command's very name: Windows looks in this folder first when the app starts a program by name.
        own = plain if is_plain else f"{INTERNAL}/{self.toolchain.target.executable(f'{name}-app')}"
        for path, look in {own: appearance, plain: replace(first, console=True)}.items():
            layer = make_layer(self.cache, "programs", _make_interpreter, self.toolchain, self.toolchain, look)
            part.add_from(layer, _EXECUTABLE, path, "program", "python")
        return own

    def plan_library(self, part: Part, root: str, owner: str, sources: Mapping[str, Source]) -> None:
        """Compile modules, given by their path below the import root `root`, into one library there."""
        compiler = self.backend.compiler
        assert compiler
        name = f"_compiled_{re.sub(r'[^a-z0-9]', '_', owner)}_{len(part.imports.compiled)}"
        accepted = {
            relative if compiler.accepts_name(module_name(relative)) else _other_name(relative, number): source
            for number, (relative, source) in enumerate(sources.items())
        }
        files = {relative: InputFile(source.path, source.sha256) for relative, source in accepted.items()}
        job = self.keyed_job(compiler.arguments_for_modules(self.backend.arguments(self.recipe.build), self.optimize))
        layer = make_layer(
            self.cache, "compiled", _compile, self.toolchain, Keyed(compiler, self.backend.name), job, name, files
        )
        (file,) = layer.files
        library = posixpath.join(root, file)
        part.add_from(layer, file, library, "program", owner)
        part.imports.compiled[library] = {
            module_name(relative): each.bundle_path for relative, each in accepted.items()
        }

    def job(self, work: Path) -> Job:
        return Job(self.tools, self.toolchain, work, self.recipe.folder, (), self.log, self.bootloaders)

    def keyed_job(self, arguments: Sequence[str] = ()) -> Keyed[Job]:
        """For a cached step, which gives it a folder to work in."""
        job = replace(self.job(Path()), arguments=arguments)
        return Keyed(job, by=[self.toolchain, self.locked_tools, arguments, _files_in(arguments, self.recipe.folder)])


def _copy_files(writer: LayerWriter, files: Mapping[str, InputFile]) -> None:
    for bundle_path, file in files.items():
        writer.copy(bundle_path, file.path, strip=False)


def _make_launcher(writer: LayerWriter, keyed: Keyed[Job], script: InputFile, appearance: Appearance | None) -> None:
    job = replace(keyed.value, work=writer.scratch, appearance=appearance)
    executable = job.work / _EXECUTABLE
    executable.write_bytes(bootloader_executable(job, script.path, [f"pyi-contents-directory {INTERNAL}"]))
    writer.copy(_EXECUTABLE, executable)
    writer.copy(_BASE_LIBRARY, base_library(job))


def _make_interpreter(writer: LayerWriter, toolchain: Toolchain, appearance: Appearance) -> None:
    executable = writer.scratch / _EXECUTABLE
    executable.write_bytes(appearance.apply(toolchain.interpreter.executable.read_bytes(), interpreter=True))
    writer.copy(_EXECUTABLE, executable, strip=False)


def _compile(
    writer: LayerWriter, compiler: Keyed[Compiler], job: Keyed[Job], name: str, sources: Mapping[str, InputFile]
) -> None:
    paths = {relative: source.path for relative, source in sources.items()}
    library = compiler.value.compile_library(replace(job.value, work=writer.scratch), name, paths)
    writer.copy(library.name, library)


def _files_in(arguments: Sequence[str], folder: Path) -> dict[str, InputFile]:
    """Those that the arguments may name, such as a plugin or a folder of them."""
    words = {word for argument in arguments for word in re.split("[=:;,]", argument)} - {"", "."}
    named = [folder / word for word in words if len(word) < _LONGEST_FILE_ARGUMENT and not word.startswith("-")]
    inside = [path for each in named if each.is_relative_to(folder) for path in each.rglob("*")]
    return {os.path.relpath(path, folder): InputFile.of(path) for path in named + inside if path.is_file()}


def _other_name(relative: str, number: int) -> str:
    """Tracebacks show it, so it stays close to the real one."""
    return f"_{re.sub(r'[^A-Za-z0-9]', '_', relative.removesuffix('.py'))}_{number}.py"
