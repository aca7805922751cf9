"""The project that is the app, built by its own backend.

Most edits change a file that the backend only copies into the wheel. Then the last wheel is patched, and nothing runs.
"""

import json
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import EntryPoints
from pathlib import Path, PurePosixPath

from freezer.base.errors import UsageError
from freezer.base.files import digest_of, hash_file
from freezer.base.progress import Progress
from freezer.base.text import decode
from freezer.lock.lockfile import Lock, LockedPackage
from freezer.lock.trees import LARGE_FILE, copy_for_building, git_folders, not_sources, source_files
from freezer.lock.uv import scratch_folder
from freezer.python.environment import Environment, InstalledFile, read_record
from freezer.python.install import installing
from freezer.python.records import record_row, write_record
from freezer.python.toolchain import Toolchain
from freezer.recipe import Recipe

CacheEntry = Callable[[object, Callable[[Path], object]], Path]  # the folder for a key, filled first if it is new

_ORIGINS = "origins.json"
_BUILD_SCRIPTS = re.compile(r"setup\.(py|cfg)|pyproject\.toml|\w*build\w*\.py|meson\.build|CMakeLists\.txt")
_COMPILED_SUFFIXES = (".pyx", ".pxd", ".pxi", ".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".cu", ".rs", ".f90", ".in")
_VERSION_FILE = re.compile(r"version|__about__", re.I)
_VERSION_LINE = re.compile(rb"(?im)^\w*version\w*\s*[:=].*")
_COMPILES = re.compile(r"ext[-_]modules|scikit_build|maturin")
_READS_GIT = re.compile(r"scm|vcs|\bgit\b|git[-_]|versioneer|versioningit|dynamic-versioning|\bpbr\b")


@dataclass(frozen=True)
class BuiltProject:
    name: str
    version: str
    files: list[InstalledFile]
    entry_points: EntryPoints
    site_packages: Path
    originals: dict[str, Path]  # the user's own file, for each path that the wheel has unchanged


def built_project(
    recipe: Recipe, lock: Lock, toolchain: Toolchain, entry: CacheEntry, *, offline: bool, progress: Progress
) -> BuiltProject | None:
    if not recipe.environment.project:
        return None
    tree = _Tree((recipe.folder / recipe.environment.project).resolve(), not_sources(recipe))

    def build(prefix: Path) -> None:
        with (
            installing("Build the project", lock, toolchain, recipe, offline, progress) as installer,
            scratch_folder() as scratch,
        ):
            copy = copy_for_building(tree.root, scratch / "source", tree.skipped)
            environment, is_native = installer.empty(prefix), bool(_COMPILES.search(tree.build_scripts))
            replace(installer, prefix=environment.prefix).build(LockedPackage(""), copy.as_uri(), is_native=is_native)
            environment = installer.finish(environment)
            ((name, version),) = environment.versions().items()
            origins = _origins(tree, environment.files(name), copy)
            (prefix / _ORIGINS).write_text(json.dumps(origins), encoding="ascii")
            installer.step.note(f"{name} {version}")

    # Which files a build depends on is known only after it, so an outdated entry leads to the key of the next.
    tools = toolchain.versions, lock.build_constraints
    key = digest_of(tools, toolchain.target.platform.name, sorted(tree.digests), tree.git_state())
    while True:
        prefix = entry(key, build)
        origins = json.loads((prefix / _ORIGINS).read_bytes())
        state = tree.state(origins["inputs"], origins["copied"].values())
        if state == origins["state"]:
            break
        key = digest_of(key, state)
    copied = {path: tree.root / name for path, name in origins["copied"].items()}
    edited = {path: tree.digests[name] for path, name in origins["copied"].items()}
    if edited := {path: digest for path, digest in edited.items() if digest != origins["digests"][path]}:
        built = prefix
        prefix = entry([key, edited], lambda folder: _patch(built, folder, {path: copied[path] for path in edited}))
    environment = Environment(prefix)
    ((name, version),) = environment.versions().items()
    files = environment.files(name)
    if all(".dist-info/" in file.path for file in files):
        raise UsageError(
            f"The wheel that {tree.root} builds is empty.",
            "Name the project's packages in its build settings, or use `requirements` in place of `project`.",
        )
    return BuiltProject(name, version, files, environment.entry_points(name), environment.site_packages, copied)


@dataclass(frozen=True)
class _Tree:
    root: Path
    skipped: frozenset[Path]

    @cached_property
    def digests(self) -> dict[str, str]:
        """By relative path. A large file is not read: it is seldom part of the package."""
        found = {}
        for file in source_files(self.root, self.skipped):
            try:
                status = file.stat()
                mark = hash_file(file) if status.st_size < LARGE_FILE else f"{status.st_size} {status.st_mtime_ns}"
            except OSError as error:
                raise UsageError(f"{file} cannot be read: {error.strerror}.", "Make it readable, or move it.") from None
            found[file.relative_to(self.root).as_posix()] = mark
        return found

    @cached_property
    def build_scripts(self) -> str:
        names = (name for name in self.digests if _BUILD_SCRIPTS.fullmatch(name.rpartition("/")[2]))
        return "\n".join(decode((self.root / name).read_bytes(), "replace") for name in names)

    def state(self, inputs: list[str], copied: Iterable[str]) -> str:
        """Of all that the backend did more with than copy. That includes a version, wherever it is written."""
        modules = (name for name in copied if name.endswith(".py"))
        versions = [_VERSION_LINE.findall((self.root / name).read_bytes()) for name in modules]
        return digest_of([self.digests[name] for name in inputs], versions)

    def git_state(self) -> object:
        """The commit and the tags, if the version may come from them."""
        if not _READS_GIT.search(self.build_scripts) or not (folders := git_folders(self.root)):
            return None
        own, common = folders
        files = (own / "HEAD", common / "packed-refs", *common.glob("refs/heads/**/*"), *common.glob("refs/tags/**/*"))
        return sorted(
            (file.name, hash_file(file)) for file in (*files, *common.glob("reftable/*.list")) if file.is_file()
        )


def _origins(tree: _Tree, files: list[InstalledFile], copy: Path) -> dict[str, object]:
    """Which of the wheel's files are plain copies, and which of the tree's the rest may depend on."""
    by_contents = defaultdict(list)
    for name, digest in tree.digests.items():
        by_contents[name.rpartition("/")[2], digest].append(name)
    copied, generated = {}, []
    for file in (file for file in files if ".dist-info/" not in file.path):
        twins = by_contents[file.path.rpartition("/")[2], file.sha256 or hash_file(file.source)]
        twins = [name for name in twins if len(twins) == 1 or f"/{name}".endswith(f"/{file.path}")]
        if len(twins) == 1:
            copied[file.path] = twins[0]
        else:
            generated.append(file.path)
    compiled = {path.partition(".")[0] for path in generated}
    imported = {
        (cached.parent.parent / f"{cached.name.partition('.')[0]}.py").relative_to(copy).as_posix()
        for cached in copy.rglob("__pycache__/*.pyc")
    }
    shipped = {name: path for path, name in copied.items()}

    def is_input(name: str) -> bool:
        file = PurePosixPath(name)
        if name in imported or _VERSION_FILE.search(file.name) or _BUILD_SCRIPTS.fullmatch(file.name):
            return True
        if name not in shipped:  # such as a readme, a template or C code; other scripts beside the package do not count
            return bool(generated) or (file.suffix != ".py" and "/" not in name) or file.name in tree.build_scripts
        is_source = file.suffix in _COMPILED_SUFFIXES or file.name in tree.build_scripts
        return shipped[name].partition(".")[0] in compiled or (bool(generated) and is_source)

    inputs = sorted(filter(is_input, tree.digests))
    digests = {path: tree.digests[name] for path, name in copied.items()}
    return {"copied": copied, "digests": digests, "inputs": inputs, "state": tree.state(inputs, copied.values())}


def _patch(built: Path, folder: Path, edited: Mapping[str, Path]) -> None:
    shutil.copytree(
        built,
        folder,
        symlinks=True,
        dirs_exist_ok=True,
        copy_function=_link_or_copy,
        ignore=shutil.ignore_patterns("freezer-inventory.json"),
    )
    environment = Environment(folder)
    (metadata,) = environment.metadata_folders.values()
    rows = {row[0]: row for row in read_record(metadata)}
    for path, source in edited.items():
        file = environment.site_packages / path
        mode = file.stat().st_mode
        file.unlink()
        shutil.copyfile(source, file)
        file.chmod(mode)
        rows[path] = record_row(path, file)
    write_record(metadata, rows.values())


def _link_or_copy(source: str, copy: str) -> None:
    try:
        os.link(source, copy)
    except OSError:
        shutil.copy(source, copy)
