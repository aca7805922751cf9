"""A recipe's checkout: its source tree, its import roots, and the files that the recipe chooses there."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from freezer.base.errors import UsageError
from freezer.base.files import folders_of, is_within
from freezer.base.modules import module_name
from freezer.build.app.roots import Words, entry_roots, further_roots, script_path, top_of
from freezer.build.app.selection import Selection, Selector, exclusions, included, recipes_among
from freezer.build.app.wheel import IMPORTABLE, OwnWheel
from freezer.recipe import Recipe
from freezer.recipe.values import is_script
from freezer.source.patterns import Patterns, escaped
from freezer.source.project import tree_of
from freezer.source.tree import SourceTree

_READ_DOTENV = {"dotenv", "decouple", "environs"}


@dataclass(frozen=True)
class Checkout:
    """Folders and files are by their name in `tree`, whose root the bundle's folder stands for."""

    recipe: Recipe
    tree: SourceTree
    roots_of: dict[str, list[str]]  # each command's import roots
    scripts: dict[str, str]  # of the commands whose entry is one
    words: Words
    excluded: Patterns

    @classmethod
    def of(cls, recipe: Recipe, skipped: Iterable[Path], wheel: OwnWheel) -> "Checkout":
        commands, provided = recipe.app.all_commands, wheel.provided
        roots_of = {name: entry_roots(recipe, name, provided) for name in commands}
        roots = [root for each in roots_of.values() for root in each]
        data = [recipe.folder / item.source for item in recipe.data if item.source]
        tree = tree_of(recipe, _base(recipe, roots), [*skipped, *data])
        entries = {name: script_path(recipe.folder, each.entry) for name, each in commands.items()}
        scripts = {name: path for name, path in entries.items() if is_script(commands[name].entry)}

        known = [*scripts.values(), *(file for path, file in wheel.files.items() if path.endswith(".py"))]
        words = _words(recipe, tree, roots, known)
        if further := further_roots(recipe, roots, words.top_level - provided):
            words = _words(recipe, tree, [*roots, *further], known)
        return cls(
            recipe,
            tree,
            {name: _names(tree, [*each, *further]) for name, each in roots_of.items()},
            {name: path.relative_to(tree.root).as_posix() for name, path in scripts.items()},
            words,
            exclusions(tree, recipe),
        )

    @property
    def roots(self) -> list[str]:
        return list(dict.fromkeys(root for roots in self.roots_of.values() for root in roots))

    def select(self, wheel: OwnWheel) -> Selection:
        recipe, tree, excluded = self.recipe, self.tree, self.excluded
        if tree.repository and not shutil.which("git"):
            raise UsageError("Only git can say which files of a checkout ship, and it is missing.", "Install git.")
        is_package = tree.root == recipe.folder.parent and (recipe.folder / "__init__.py").is_file()
        built = wheel.sources_in(tree, [tree.root / root for root in self.roots])
        found = Selector(tree, self.roots, built, self.words, recipe.folder.name if is_package else None).select()

        asked_for, for_others = set(included(tree, recipe)), self._for_other_keys()
        own = sorted(asked_for.union(found.own))
        beside = [name for name in found.beside if name not in asked_for and not for_others.match(name)]
        recipes = recipes_among((*own, *beside), tree.root) - tree.spelled_out
        left_behind = (name for name in found.left_behind if name not in asked_for and not for_others.match(name))
        return Selection(
            own=[name for name in own if name not in recipes and not excluded.match(name)],
            beside=[name for name in beside if name not in recipes and not excluded.match(name)],
            folders={name for name in found.folders if name and not excluded.match(f"{name}/")},
            passed_over={name for name in found.passed_over if not excluded.match(name)} - folders_of(asked_for),
            left_behind=[name for name in left_behind if not excluded.match(name)],
        )

    def _for_other_keys(self) -> Patterns:
        """What the recipe has another use for: data targets, and files that only the build and the cases read."""
        recipe = self.recipe
        cases = [name for case in recipe.smoke for name in (*case.files, case.stdout_file)]
        icons = [command.icon for command in recipe.app.all_commands.values()]
        written = (*cases, *icons, recipe.environment.requirements)
        paths = (recipe.folder / name for name in written if isinstance(name, str))
        names = _names(self.tree, (path for path in paths if path.name not in self.words.quoted))
        return Patterns(escaped(name) for name in (*names, *(item.target for item in recipe.data)) if name)

    def may_read(self, file: Path) -> bool:
        """Whether the code seems to read a tracked file, and no case says that the customer brings their own."""
        inputs = {script_path(self.recipe.folder, name) for case in self.recipe.smoke for name in case.files}
        is_named = file.name in self.words.quoted or (file.name == ".env" and bool(_READ_DOTENV & self.words.top_level))
        return is_named and self.tree.name_of(file) in self.tree.tracked and file not in inputs

    def ignored_modules(self, wheel: OwnWheel) -> Iterator[tuple[str, Path]]:
        """What git ignores below an import root and the wheel lacks, by the name that would import it."""
        roots, in_wheel = {*self.roots, *_names(self.tree, wheel.homes.values())}, set(map(module_name, wheel.files))
        for name in self.tree.ignored:
            if name.endswith((*IMPORTABLE, "/")) and not self.excluded.match(name):
                modules = (module_name(name[len(root) :].strip("/")) for root in roots if is_within(name, root))
                yield from ((module, self.tree.root / name) for module in modules if module not in in_wheel)


def _names(tree: SourceTree, paths: Iterable[Path]) -> list[str]:
    """Of those that lie in the tree, each once."""
    return [name for name in dict.fromkeys(map(tree.name_of, paths)) if name is not None]


def _base(recipe: Recipe, roots: Sequence[Path]) -> Path:
    """The folder that the bundle's own stands for."""
    folder, project = recipe.folder, recipe.environment.project
    if not roots and project and all(pattern.startswith("..") for pattern in recipe.app.include):
        roots = [script_path(folder, project)]
    return folder if all(root.is_relative_to(folder) for root in roots) else Path(os.path.commonpath(roots))


def _words(recipe: Recipe, tree: SourceTree, roots: Sequence[Path], known: Iterable[Path]) -> Words:
    """Of the modules that ship whatever they import. What they name decides the rest."""
    commands = recipe.app.all_commands.values()
    sources = {*known, *Selector(tree, _names(tree, roots), (), Words.of(())).code()}
    words = Words.of(sources, [*recipe.app.env.values(), *(text for each in commands for text in each.args)])
    return Words(words.imported | {top_of(each.entry) for each in commands}, words.top_level, words.quoted)
