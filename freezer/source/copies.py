"""A copy of a source tree for its build backend, which writes into the tree that it builds."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from freezer.base.errors import UsageError
from freezer.base.text import decode
from freezer.source.git import Repository, run_git
from freezer.source.secrets import secret_kind
from freezer.source.tree import SourceTree

PROJECT_FILES = ("pyproject.toml", "setup.cfg", "setup.py")
NO_VERSION = "0.0.0"

_LARGE_FILE = 16 << 20
_MANY_FILES = 1000
_LEVELS_AROUND = 2
_CODE = (".py", ".pyx", ".c", ".cc", ".cpp", ".h", ".rs")
_VERSION_FROM_GIT = re.compile(r"setuptools[-_]scm|scm_version|-vcs\b|versioningit|dynamic-versioning|\bpbr\b|\"scm\"")
_NEIGHBOUR = re.compile(r"\.\./(?=([\w.-]+))")
_UPWARDS = re.compile(r"""["']\.\.["']|\bpardir\b|\.parents?\b|dirname\(""")
_QUOTED = re.compile(r"""["']([\w.-]+)(?=["'/])""")
_BUILD_SCRIPTS = ("hatch_build.py", "pdm_build.py", "build.py", "hatch.toml", "CMakeLists.txt", "meson.build")
_OWN_FALLBACK = re.compile(r"fallback[-_]version|default[-_]version")


def copy_for_building(tree: SourceTree, scratch: Path, version: str = NO_VERSION) -> Path:
    """In the new folder `scratch`. It has nothing that git ignores and no secret, so the wheel cannot have them.

    The tree's neighbours surround it, for a readme, a version or a library that it reaches by "..". They are links,
    to what git does not ignore.
    `version` is for a project that takes its version from git, and has no history.
    """
    root, repository = Path(os.path.realpath(tree.root)), tree.repository
    top = repository.root if repository and repository.root != root else root.parents[:_LEVELS_AROUND][-1]
    copy = scratch / root.relative_to(top)
    copy.mkdir(parents=True)
    _copy_files(tree, copy)
    named = _named_neighbours(root)
    for folder in (parent for parent in root.parents if parent.is_relative_to(top)):
        with suppress(OSError):
            for entry in folder.iterdir():
                if entry.name == ".git" or root.is_relative_to(entry) or tree.is_ignored(entry):
                    continue
                # Beyond the repository a neighbour can be a whole disk, so it is searched only if a path leads to it.
                is_named = entry.name in named and not os.path.ismount(entry)
                is_searched = entry.is_dir() and (is_named or (repository and repository.root == top))
                ignored = SourceTree(entry).ignored if is_searched else []
                _link_without(scratch / entry.relative_to(top), entry, ignored)
    if lacks_history(tree) and shutil.which("git"):
        _make_history(copy, version)
    elif repository and shutil.which("git"):
        _add_repository(repository, scratch / repository.root.relative_to(top))
    return copy


def lacks_history(tree: SourceTree) -> bool:
    """Whether the version should come from git, as with setuptools-scm, and neither git nor anything else can say."""
    if tree.tracked or (tree.root / ".git").exists() or (tree.root / "PKG-INFO").is_file():
        return False
    archival = tree.root / ".git_archival.txt"
    if archival.is_file() and b"$Format" not in archival.read_bytes():
        return False
    settings = settings_of(tree.root)
    return bool(_VERSION_FROM_GIT.search(settings)) and not _OWN_FALLBACK.search(settings)


def _named_neighbours(root: Path) -> set[str]:
    """A script that climbs out of its folder can join any of its strings to the way."""
    texts = (settings_of(root, [name]) for name in (*PROJECT_FILES, *_BUILD_SCRIPTS))
    found = (_NEIGHBOUR.findall(text) + (_QUOTED.findall(text) if _UPWARDS.search(text) else []) for text in texts)
    return set[str]().union(*found)


def settings_of(root: Path, names: Collection[str] = PROJECT_FILES) -> str:
    """The text of the files that say how a project is built."""
    files = (root / name for name in names)
    return "\n".join(decode(file.read_bytes(), "replace") for file in files if file.is_file())


def _copy_files(tree: SourceTree, copy: Path) -> None:
    linked = {folder for folder in _data_sets(tree) if _link(copy / folder, tree.root / folder)}
    for name in (*tree.names, *_sdist_listings(tree.root)):
        if name.partition("/")[0] in linked:
            continue
        file, target = tree.root / name, copy / name
        if name not in tree.spelled_out and secret_kind(file):
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            if file.stat().st_size < _LARGE_FILE or not _link(target, file):
                shutil.copy(file, target)
        except PermissionError as error:
            raise UsageError(f"{file} cannot be read: {error.strerror}.", "Make it readable, or move it.") from None


def _data_sets(tree: SourceTree) -> list[str]:
    """The top-level folders with many files and no code, which would take most of the time to copy."""
    counts = Counter(name.partition("/")[0] for name in tree.names)
    code = (name for name in tree.names if name.endswith(_CODE))
    not_whole = {name.partition("/")[0] for name in (*code, *tree.ignored)}
    return [folder for folder, count in counts.items() if count >= _MANY_FILES and folder not in not_whole]


def _sdist_listings(root: Path) -> Iterator[str]:
    """In an unpacked sdist, setuptools has no git to ask which files are package data, and goes by this list."""
    if (root / "PKG-INFO").is_file():
        for file in (*root.glob("*.egg-info/SOURCES.txt"), *root.glob("*/*.egg-info/SOURCES.txt")):
            yield file.relative_to(root).as_posix()


def _link_without(link: Path, target: Path, ignored: Collection[str]) -> None:
    """`ignored` are names below `target`. The folders on the way to them are real ones, and hold links to the rest."""
    if not ignored:
        _link(link, target)
        return
    link.mkdir()
    for entry in target.iterdir():
        if entry.name not in ignored and f"{entry.name}/" not in ignored:
            below = [name.partition("/")[2] for name in ignored if name.startswith(f"{entry.name}/")]
            _link_without(link / entry.name, entry, below)


def _link(link: Path, target: Path) -> bool:
    with suppress(OSError):  # Windows allows links only to some users
        link.symlink_to(target, target.is_dir())
    return link.is_symlink()


def _add_repository(repository: Repository, copy: Path) -> None:
    """Make `copy` a worktree that git sees as unchanged.

    Backends take versions and file lists from git, and a changed tree would put today's date into the version.
    """
    own, common = repository.folders
    (copy / ".git").mkdir()
    (copy / ".git" / "commondir").write_bytes(os.fsencode(common.resolve()))
    for file in (own / "HEAD", *own.glob("index"), *own.glob("sharedindex.*")):
        shutil.copy(file, copy / ".git")
    tracked = run_git(copy, "ls-files", "-z").stdout
    run_git(copy, "update-index", "--assume-unchanged", "-z", "--stdin", stdin=tracked)


def _make_history(copy: Path, version: str) -> None:
    """One tagged commit. Backends read the list of package data from it too. None of the user's hooks runs."""
    settings = ("user.name=freezer", "user.email=", "commit.gpgSign=false", "tag.gpgSign=false", "core.hooksPath=.git")
    options = [word for setting in settings for word in ("-c", setting)]
    for command in (
        ["init"],
        ["add", "--force", "."],
        ["commit", "-m", version],
        ["tag", "-am", version, f"v{version}"],
    ):
        run_git(copy, *options, *command)
