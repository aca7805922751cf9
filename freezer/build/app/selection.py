"""Which of a project's files are the app. A *name* is a file's path in the source tree."""

import functools
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import tomli

from freezer.base.errors import UsageError
from freezer.base.files import folders_of, is_within
from freezer.base.text import listed
from freezer.build.app.roots import Words, script_path
from freezer.recipe import Recipe
from freezer.source.patterns import IgnoreFile, Patterns, literal_prefix
from freezer.source.project import is_made_for, pattern_from
from freezer.source.tree import SourceTree

_NATIVE = re.compile(r".+\.(so(\.\d+)*|pyd|dll)")
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py|conftest\.py|noxfile\.py")
_NOT_UNLESS_IMPORTED = ("tests", "test", "dist", "build", "site-packages", "node_modules")
_PLACEHOLDERS = (".gitkeep", ".keep", ".gitignore")
_PROJECT_MARKS = ("pyproject.toml", "setup.py", "recipe.toml")
_RECIPE = re.compile(rb"(?ms)^\[app\].*^entry\s*=")


@dataclass
class Selection:
    own: list[str] = field(default_factory=list)  # modules, native libraries, package data, and what `include` adds
    beside: list[str] = field(default_factory=list)  # the other files that git tracks
    folders: set[str] = field(default_factory=set)  # those that git keeps by a placeholder
    passed_over: set[str] = field(default_factory=set)  # what does not ship, although it looks like the app's
    left_behind: list[str] = field(default_factory=list)  # all else, unless the recipe speaks of it


@dataclass(frozen=True)
class _Folder:
    """What holds for all files in a folder."""

    name: str
    in_root: bool  # it is an import root, or lies below one
    in_package: bool
    not_code: str = ""  # the folder, this or one above it, that is not searched for modules
    not_data: str = ""  # the same, for development or another project's


@dataclass(frozen=True)
class Selector:
    tree: SourceTree
    roots: Sequence[str]  # the import roots whose modules ship
    built: Collection[str]  # top-level packages and modules of which the project's wheel says what ships
    words: Words
    around: str | None = None  # the project's folder, if the tree is that above it only so that it can be imported

    def select(self) -> Selection:
        selection, tracked = Selection(), self._tracked()
        for path, names in groupby(self.tree.names, _parent):
            folder = self._folder(path)
            for name in names:
                self._place(name, folder, selection, is_tracked=name in tracked)
        chosen = {*selection.own, *selection.beside}
        others = (name for name in self.tree.names if name not in chosen)
        selection.left_behind = [name for name in others if name.rpartition("/")[2] not in _PLACEHOLDERS]
        for name in self.tree.ignored:
            path, _, last = name.rstrip("/").rpartition("/")
            folder = self._folder(path)
            if not folder.not_code and (last in self.words.quoted or (folder.in_package and not last.startswith("."))):
                selection.passed_over.add(name.rstrip("/"))
        return selection

    def code(self) -> Iterator[Path]:
        """The modules of the import roots, less tests and tools."""
        modules = (name for name in self.tree.names if name.endswith(".py"))
        for path, names in groupby(modules, _parent):
            folder = self._folder(path)
            if folder.in_root and not folder.not_code:
                yield from (self.tree.root / name for name in names if folder.in_package or not _is_a_tool(name))

    def _tracked(self) -> Collection[str]:
        if self.around and not self.tree.repository:
            return {f"{self.around}/{name}" for name in SourceTree(self.tree.root / self.around).tracked}
        return self.tree.tracked

    def _place(self, name: str, folder: _Folder, selection: Selection, *, is_tracked: bool) -> None:
        last = name.rpartition("/")[2]
        is_named, is_module = last in self.words.quoted, last.endswith(".py")
        if self.built and any(is_within(name, top) for top in self.built):
            if is_tracked and is_named and not is_module:
                selection.beside.append(name)
        elif not is_named and _rules("anywhere").ignores(name):
            if is_tracked and last in _PLACEHOLDERS and not folder.not_data:
                selection.folders.add(folder.name)
        elif folder.in_root and (is_module or _NATIVE.fullmatch(last) or (folder.in_package and last[0] != ".")):
            is_test = _TEST_FILE.fullmatch(last) and not folder.in_package and last[:-3] not in self.words.imported
            if not folder.not_code and not is_test:
                selection.own.append(name)
            elif is_tracked and not folder.not_data and not is_module:
                selection.beside.append(name)
            elif folder.in_package or is_test or folder.not_code.rpartition("/")[2] in ("tests", "test"):
                selection.passed_over.add(folder.not_code or name)
        elif not is_tracked:
            if is_named or folder.in_package:
                selection.passed_over.add(folder.not_code or name)
        elif folder.not_data:
            if not folder.not_data.rpartition("/")[2].startswith("."):
                selection.passed_over.add(folder.not_data)
        elif self._is_of_use(name, folder):
            selection.beside.append(name)

    def _is_of_use(self, name: str, folder: _Folder) -> bool:
        """For a tracked file that no import leads to."""
        parts = name.split("/")
        if name.endswith(".py") and not self.words.quoted.intersection(parts):
            return False  # the app could get at it only by its path
        return parts[-1] in self.words.quoted or folder.in_package or not _rules("outside_packages").ignores(name)

    @functools.cached_property
    def _folders(self) -> dict[str, _Folder]:
        return {"": _Folder("", in_root="" in self.roots, in_package=False)}

    @functools.cached_property
    def _with_modules(self) -> set[str]:
        return folders_of(name for name in self.tree.names if name.endswith(".py"))

    def _folder(self, name: str) -> _Folder:
        if name not in self._folders:
            self._folders[name] = self._below(self._folder(_parent(name)), name)
        return self._folders[name]

    def _below(self, parent: _Folder, name: str) -> _Folder:
        last, path = name.rpartition("/")[2], self.tree.root / name
        is_package = name in self._with_modules and (path / "__init__.py").is_file()
        if name in self.roots:
            return _Folder(name, in_root=True, in_package=is_package and parent.in_root)
        if any(is_within(root, name) for root in self.roots):
            return _Folder(name, parent.in_root, parent.in_root and (parent.in_package or is_package))
        is_imported = last in self.words.imported and name in self._with_modules
        is_neighbour = self.around is not None and not parent.name and name != self.around and not is_imported
        is_hidden = bool(_rules("anywhere").ignores(f"{name}/"))
        is_tests = last in _NOT_UNLESS_IMPORTED and not parent.in_package and not is_imported
        is_for_development = not parent.in_package and (
            _rules("outside_packages").ignores(f"{name}/") or any((path / mark).exists() for mark in _PROJECT_MARKS)
        )
        is_wanted = last in self.words.quoted or is_imported
        return _Folder(
            name,
            parent.in_root,
            in_package=parent.in_root
            and (parent.in_package or is_package or (parent.name in self.roots and is_imported)),
            not_code=parent.not_code or (name if is_neighbour or last.startswith(".") or is_tests else ""),
            not_data=parent.not_data
            or (name if is_neighbour or ((is_hidden or is_for_development) and not is_wanted) else ""),
        )


def included(tree: SourceTree, recipe: Recipe) -> Iterator[str]:
    """What `[app] include` adds. A wildcard or a folder does not sweep up the hidden folders below it."""
    for written in recipe.app.include:
        pattern = pattern_from(tree.root, recipe.folder, written)
        start = len(literal_prefix(pattern))
        names = tree.matching(pattern)
        if "/." not in "/" + posixpath.normpath(pattern)[start:]:
            names = [name for name in names if "/." not in "/" + _parent(name)[start:]]
        is_data = any(script_path(recipe.folder, written).resolve().is_relative_to(path) for path in tree.skipped)
        if not names and not (is_data and (recipe.folder / written).exists()):
            raise _matches_nothing(tree, written, pattern)
        yield from names


def exclusions(tree: SourceTree, recipe: Recipe) -> Patterns:
    patterns = [pattern_from(tree.root, recipe.folder, written) for written in recipe.app.exclude]
    for written, pattern in zip(recipe.app.exclude, patterns, strict=True):
        if tree.root != recipe.folder and not tree.matching(pattern) and tree.matching(written):
            raise UsageError(
                f"[app] exclude has {written!r}, which matches nothing: paths start at the recipe's folder.",
                f"Write it as {pattern_from(recipe.folder, tree.root, written).removeprefix('./')!r}.",
            )
    return Patterns(patterns)


def recipes_among(names: Sequence[str], root: Path) -> set[str]:
    """With their locks. A recipe can hold a case's variables, and a lock the address of a private index."""
    candidates = (name for name in names if name.endswith(".toml"))
    stems = [name[:-5] for name in candidates if _RECIPE.search((root / name).read_bytes())]
    return {name for stem in stems for name in names if name == f"{stem}.toml" or is_made_for(name, stem)}


def _matches_nothing(tree: SourceTree, written: str, pattern: str) -> UsageError:
    prefix, patterns = literal_prefix(pattern), Patterns([pattern])
    names = (name.rstrip("/") for name in tree.ignored)
    if ignored := [name for name in names if patterns.match(name) or is_within(prefix, name)]:
        return UsageError(
            f"[app] include has {written!r}, which matches only what git ignores: {listed(ignored)}.",
            "To ship an ignored file or folder, give its path with no wildcard, or name it as [[data]].",
        )
    return UsageError(
        f"[app] include has {written!r}, which matches no file inside {tree.root}.",
        "Correct the pattern, or ship files from elsewhere as [[data]].",
    )


def _is_a_tool(name: str) -> bool:
    last = name.rpartition("/")[2]
    return last == "setup.py" or bool(_TEST_FILE.fullmatch(last))


def _parent(name: str) -> str:
    return name.rpartition("/")[0]


@functools.cache
def _rules(where: str) -> IgnoreFile:
    table = tomli.loads(Path(__file__).with_name("development.toml").read_text(encoding="utf-8"))
    return IgnoreFile("\n".join(table[where]), ignore_case=True)
