"""Source trees that path requirements name."""

import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from freezer.base.errors import UsageError
from freezer.base.text import decode, read_text, read_toml
from freezer.manifest.markers import is_generated
from freezer.recipe import Recipe

LARGE_FILE = 16 << 20
_LEVELS_AROUND = 2
_PROJECT_FILES = ("pyproject.toml", "setup.cfg", "setup.py")
_NEVER_SOURCES = ("__pycache__", ".git", ".ipynb_checkpoints")
_OUTPUT_FOLDERS = ("build", "dist")
_HIDDEN_PATH = re.compile(r"(?<![\w.])\.(?!git/)\w[\w.-]*(?:/\w[\w.-]*)+")


def not_sources(recipe: Recipe) -> frozenset[Path]:
    """What a requirement such as "." must not hash or copy: the recipe, freezer's output, and data outside packages."""
    folder = recipe.folder.resolve()
    data = [*(folder / entry.source for entry in recipe.data if entry.source), folder / "dist", folder / "release"]
    loose = (path for path in data if not any((one / "__init__.py").exists() for one in (path, *path.parents)))
    return frozenset(
        {folder / recipe.path.name, *(folder / f"{recipe.path.stem}.{end}" for end in ("lock", "slim")), *loose}
    )


def source_files(root: Path, skipped: Collection[Path] = ()) -> Iterator[Path]:
    """The files under `root`, in a fixed order, less environments, caches and the output of builds."""
    for folder, folders, files in os.walk(root, followlinks=True):
        here = Path(folder)
        folders[:], files = ([name for name in names if here / name not in skipped] for names in (folders, files))
        folders[:] = sorted(name for name in folders if _holds_sources(here / name, root))
        yield from (here / name for name in sorted(files) if name != ".git" and (here / name).is_file())


def _holds_sources(folder: Path, root: Path) -> bool:
    if folder.name in _NEVER_SOURCES or folder.name.endswith(".egg-info"):
        return False
    if folder.name.startswith(".") and not any((parent / "__init__.py").exists() for parent in folder.parents):
        return False  # in a package it is data
    if folder.parent == root and folder.name in _OUTPUT_FOLDERS and not (folder / "__init__.py").exists():
        return False
    if folder.is_symlink() and folder.parent.resolve().is_relative_to(folder.resolve()):
        return False
    return not is_generated(folder)


def digest_files(files: Iterable[tuple[str, Path]]) -> str:
    """One digest of the names and contents of some files."""
    digest = hashlib.sha256()
    for name, path in files:
        try:
            with path.open("rb") as stream:
                digest.update(os.fsencode(f"{name}\0{os.fstat(stream.fileno()).st_size}\0"))
                while block := stream.read(1 << 20):
                    digest.update(block)
        except OSError as error:
            raise UsageError(
                f"{path} cannot be read: {error.strerror}.", "Restore it, or correct the requirement that names it."
            ) from None
    return digest.hexdigest()


def content_digest(path: Path, skipped: Collection[Path] = ()) -> str:
    files = source_files(path, skipped) if path.is_dir() else [path]
    return digest_files((file.relative_to(path).as_posix(), file) for file in files)


def metadata_digest(path: Path) -> str:
    """Changes when what a path requirement depends on may have, and not when its code does."""
    if not path.is_dir():
        return content_digest(path)
    files = [path / name for name in _PROJECT_FILES if (path / name).is_file()]
    if not has_static_metadata(path):
        files += sorted(path.glob("requirements*.txt"))
    return hashlib.sha256("\0".join(decode(file.read_bytes(), "replace") for file in files).encode()).hexdigest()


def has_static_metadata(tree: Path) -> bool:
    file = tree / "pyproject.toml"
    project = read_toml(file).get("project") if file.is_file() else None
    return isinstance(project, dict) and not project.get("dynamic")


def copy_for_building(tree: Path, scratch: Path, skipped: Collection[Path]) -> Path:
    """Build backends write into the tree that they build, so they get a copy, in the new folder `scratch`.

    Links to the tree's neighbours surround it, for a readme, a version or a library that it reaches by "..".
    """
    repository = next((folder for folder in (tree, *tree.parents) if (folder / ".git").exists()), None)
    top = repository if repository and repository != tree else tree.parents[:_LEVELS_AROUND][-1]
    copy = scratch / tree.relative_to(top)
    copy.mkdir(parents=True)
    for file in sorted({*source_files(tree, skipped), *_sdist_listings(tree), *_named_in_hidden_folders(tree)}):
        target = copy / file.relative_to(tree)
        target.parent.mkdir(parents=True, exist_ok=True)
        if file.stat().st_size < LARGE_FILE or not _link(target, file):
            shutil.copy(file, target)
    for folder in (parent for parent in tree.parents if parent.is_relative_to(top)):
        with suppress(OSError):
            for entry in folder.iterdir():
                if entry.name != ".git" and not tree.is_relative_to(entry):
                    _link(scratch / entry.relative_to(top), entry)
    if repository:
        _add_repository(repository, scratch / repository.relative_to(top))
    return copy


def _sdist_listings(tree: Path) -> list[Path]:
    """In an unpacked sdist, setuptools has no git to ask which files are package data, and goes by this list."""
    is_sdist = (tree / "PKG-INFO").is_file()
    return [*tree.glob("*.egg-info/SOURCES.txt"), *tree.glob("*/*.egg-info/SOURCES.txt")] if is_sdist else []


def _named_in_hidden_folders(tree: Path) -> list[Path]:
    """Files such as .github/README.md, where the project's settings spell out their path."""
    settings = (decode((tree / name).read_bytes(), "replace") for name in _PROJECT_FILES if (tree / name).is_file())
    named = {tree / path for text in settings for path in _HIDDEN_PATH.findall(text)}
    return sorted(file for file in named if file.is_file())


def _link(link: Path, target: Path) -> bool:
    with suppress(OSError):  # Windows allows links only to some users
        link.symlink_to(target)
    return link.is_symlink()


def git_folders(tree: Path) -> tuple[Path, Path] | None:
    """The folder with the checkout's HEAD, and the one with its commits and tags; they differ in a linked worktree."""
    own = next(filter(Path.exists, (folder / ".git" for folder in (tree, *tree.parents))), None)
    if own and own.is_file():
        own = own.parent / read_text(own).removeprefix("gitdir:").strip()
    if own is None or not (own / "HEAD").is_file():
        return None
    return own, own / read_text(own / "commondir").strip() if (own / "commondir").is_file() else own


def _add_repository(repository: Path, copy: Path) -> None:
    """Make `copy` a worktree that git sees as unchanged.

    Backends take versions and file lists from git, and a changed tree would put today's date into the version.
    """
    if not (folders := git_folders(repository)) or not shutil.which("git"):
        return
    (copy / ".git").mkdir()
    (copy / ".git" / "commondir").write_bytes(os.fsencode(folders[1].resolve()))
    for file in (folders[0] / "HEAD", *folders[0].glob("index"), *folders[0].glob("sharedindex.*")):
        shutil.copy(file, copy / ".git")
    variables = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    git = partial(subprocess.run, cwd=copy, env=variables, capture_output=True)
    git(["git", "update-index", "--assume-unchanged", "-z", "--stdin"], input=git(["git", "ls-files", "-z"]).stdout)
