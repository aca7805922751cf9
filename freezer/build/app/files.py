"""Finds the app's own files, and the path of each in the bundle."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from freezer.base.files import is_within
from freezer.base.modules import module_name
from freezer.build.app.checkout import Checkout
from freezer.build.app.roots import named_modules
from freezer.build.app.selection import Selection
from freezer.build.app.undeclared import Undeclared
from freezer.build.app.wheel import IMPORTABLE, OwnWheel
from freezer.build.data.tracked import TrackedData, tracked_data
from freezer.installer.contents import SETUP_FOLDER
from freezer.manifest.model import INTERNAL, MANIFEST_NAME
from freezer.python.app_project import BuiltProject
from freezer.recipe import Recipe
from freezer.source.patterns import Patterns, escaped
from freezer.source.secrets import SETTINGS_FILES, holds_token, privacy_warnings, without_secrets
from freezer.target import Target
from freezer.target.layout import moved_aside

_TO_SHIP_A_SECRET = "name it in [app] include"
_DATA_SET = 1000  # files: too many to open at each build, and no place for settings
_NEVER_READ = ("LICEN", "COPYING", "NOTICE", "AUTHORS")


class Command(NamedTuple):
    entry: tuple[str, str, str]  # "script" and its bundle path, or "module" or "function" and the module; the function
    roots: tuple[str, ...]  # the import roots that come first for it


@dataclass(frozen=True)
class AppFiles:
    """Files are by their bundle path."""

    commands: dict[str, Command]  # by name; the app's own is the first
    roots: tuple[str, ...]  # all import roots
    source_roots: tuple[Path, ...]  # and where they are now
    modules: dict[str, Path]  # Python sources
    others: dict[str, Path]  # extensions, libraries and package data
    moved: dict[str, str]  # top-level folders whose name the bundle itself needs, and their new names
    named: tuple[str, ...] = ()  # the modules that `include` or the arguments spell out
    data: tuple[TrackedData, ...] = ()  # tracked files that lie outside the program: heavy ones, and databases
    tracked: tuple[str, ...] = ()  # the top-level files and folders that ship because git tracks them
    folders: tuple[str, ...] = ()  # those that git keeps although they are empty
    ignored: dict[str, Path] = field(default_factory=dict)  # what git ignores below a root, by the name that imports it
    undecided: tuple[Path, ...] = ()  # tracked files that the app may need, and that hold a secret
    from_wheel: frozenset[str] = frozenset()  # the wheel's paths that are dealt with here, not as a dependency's
    passed_over: tuple[str, ...] = ()  # relative to the project: what does not ship, although it looks like the app's
    undeclared: Undeclared = field(default_factory=Undeclared)
    package_data: dict[str, Path] = field(default_factory=dict)  # the wheel's, where it is installed in site-packages
    warnings: tuple[str, ...] = ()

    @property
    def entry(self) -> tuple[str, str, str]:
        return next(iter(self.commands.values())).entry

    @property
    def entry_path(self) -> str | None:
        return self.path_of(self.entry)

    @property
    def sources(self) -> frozenset[Path]:
        """Every file that ships with no [[data]] entry."""
        outside = (Path(source) for data in self.data for source in data.files.values())
        return frozenset((*self.modules.values(), *self.others.values(), *outside))

    @cached_property
    def _paths_by_name(self) -> dict[str, str]:
        return {self.name_of(path): path for path in self.modules}

    def root_of(self, bundle_path: str) -> str:
        return max((root for root in self.roots if is_within(bundle_path, root)), key=len, default="")

    def name_of(self, bundle_path: str) -> str:
        root = self.root_of(bundle_path)
        for old, new in self.moved.items():
            if is_within(bundle_path, new):
                bundle_path = old + bundle_path[len(new) :]
                root = old + root[len(new) :] if is_within(root, new) else root
        return module_name(bundle_path[len(root) :].lstrip("/"))

    def path_of(self, entry: tuple[str, str, str]) -> str | None:
        """None when the entry is a module of a dependency."""
        kind, target, _ = entry
        if kind == "script":
            return target
        paths = self._paths_by_name
        return (paths.get(f"{target}.__main__") if kind == "module" else None) or paths.get(target)


def find_app_files(
    recipe: Recipe, dist: Path, skipped: Iterable[Path], own: BuiltProject | None = None, target: Target | None = None
) -> AppFiles:
    """`skipped` are folders that are never the app's, such as the cache. The project's wheel wins over its sources."""
    wheel = OwnWheel.of(own)
    checkout = Checkout.of(recipe, [dist, *skipped], wheel)
    tree, selection = checkout.tree, checkout.select(wheel)

    top = os.path.join(tree.root, "")
    # Sources, by their name in the checkout. The wheel's join them, or else go to site-packages.
    wheel_names = wheel.names_in(tree)
    excluded = {path for path in wheel.files if checkout.excluded.match(wheel_names.get(path, path))}
    joining = wheel_names if _looks_beside_its_package(checkout, selection, wheel) else {}
    files = {name: top + name for name in (*selection.own, *selection.beside)}
    files |= {name: str(wheel.files[path]) for path, name in joining.items() if path not in excluded}
    files |= {name: top + name for name in checkout.scripts.values()}
    installed = {path: file for path, file in wheel.files.items() if path not in joining and path not in excluded}
    installed, in_wheel = without_secrets(installed, (), _TO_SHIP_A_SECRET)

    executables = [target.executable(name) if target else name for name in recipe.app.all_commands]
    layout = _Layout.of(executables, [*files, *selection.folders])
    code = {name for name in files if name.endswith(".py")}.union(checkout.scripts.values())
    modules = {layout.place(name): Path(files[name]) for name in code}
    is_data = Patterns(escaped(item.target) for item in recipe.data if item.writable or item.mode != "copy").match
    others = {layout.place(name): file for name, file in files.items() if name not in code and not is_data(name)}
    loose = set(map(layout.place, set(selection.beside).difference(joining.values())))
    data, unfiltered = tracked_data(others, loose, [*modules, *(item.target for item in recipe.data)])
    meant = [files[name] for name in tree.spelled_out if name in files]
    others, secrets = without_secrets(unfiltered, meant, _TO_SHIP_A_SECRET)
    undecided = [file for path, file in unfiltered.items() if path not in others and checkout.may_read(Path(file))]
    models = (each for each in data if len(each.files) < _DATA_SET)
    heavy = (file for each in models for file in each.files.values() if file.endswith(SETTINGS_FILES))
    # What the project's build generated is not in the checkout, and is the build's to decide.
    in_package = (top + name for path, name in wheel_names.items() if path not in excluded and path[-3:] != ".py")
    unasked = {*others.values(), *heavy, *filter(os.path.isfile, in_package)}
    unasked.difference_update(top + name for name in tree.spelled_out)
    undecided += (file for file in unasked if file.startswith(top) and holds_token(file))
    built = set(map(str, wheel.files.values()))  # in freezer's cache, which is private whatever it holds
    private = privacy_warnings({*map(str, modules.values()), *others.values()} - built, dist)

    roots = {layout.place(root): folder for root, folder in _source_roots(checkout, wheel, joining).items()}
    site_packages = [target.layout.site_packages] if own and target else []
    in_site = {f"{root}/{path}": file for root in site_packages for path, file in installed.items()}
    modules |= {path: file for path, file in in_site.items() if path.endswith(".py")}
    absent = set(selection.left_behind).difference(files, wheel_names.values())
    # What a run of the developer's wrote into a package looks like any other file there.
    shipped = {*selection.own, *wheel_names.values()} - code if tree.tracked else set()
    untracked = {name for name in shipped.difference(tree.tracked, tree.spelled_out) if os.path.isfile(top + name)}

    def by_bundle_path(names: set[str]) -> dict[str, str]:
        place = _Layout.of(executables, names).place
        inside = [(f"{root}/{path}", name) for root in site_packages for path, name in wheel.paths_of(names, tree)]
        return {place(name): top + name for name in names} | {path: top + name for path, name in inside if not joining}

    code_folders = {*roots, *(path.rpartition("/")[0] for path in modules)}
    named, tracked = named_modules(recipe), {*loose.intersection(others), *(each.target for each in data)}
    return AppFiles(
        commands={name: _command(checkout, name, layout) for name in recipe.app.all_commands},
        roots=(*roots, *site_packages),
        source_roots=tuple(roots.values()),
        modules=dict(sorted(modules.items())),
        others={path: Path(file) for path, file in others.items()},
        moved=layout.moved,
        named=tuple(sorted(path for path, file in modules.items() if file in named)),
        data=tuple(data),
        tracked=tuple(sorted({path.partition("/")[0] for path in tracked})),
        folders=tuple(sorted(layout.place(name) for name in selection.folders if not is_data(f"{name}/"))),
        undecided=tuple(sorted(set(map(Path, undecided)))),
        ignored=dict(checkout.ignored_modules(wheel)),
        from_wheel=frozenset(path for path in wheel.files if path not in installed or path.endswith(".py")),
        passed_over=tuple(sorted(selection.passed_over - files.keys())),
        undeclared=Undeclared.of(
            recipe.folder, by_bundle_path(absent), checkout.words.quoted, code_folders, by_bundle_path(untracked)
        ),
        package_data={path: file for path, file in in_site.items() if not path.endswith(IMPORTABLE)},
        warnings=(*secrets, *in_wheel, *private),
    )


@dataclass(frozen=True)
class _Layout:
    moved: dict[str, str]

    @classmethod
    def of(cls, executables: Iterable[str], names: Iterable[str]) -> "_Layout":
        tops = {name.partition("/")[0] for name in names}
        taken = (*executables, INTERNAL, MANIFEST_NAME, SETUP_FOLDER)
        return cls({name: moved_aside(name) for name in taken if name in tops})

    def place(self, name: str) -> str:
        """The bundle path of a name in the checkout."""
        top, slash, rest = name.partition("/")
        return self.moved[top] + slash + rest if top in self.moved else name


def _looks_beside_its_package(checkout: Checkout, selection: Selection, wheel: OwnWheel) -> bool:
    """Code finds such files from `__file__`, so the package must then lie where it does in the checkout.

    Native code fares better in site-packages, where it is stripped, and leaves only for a file that the code names.
    """
    recipe = checkout.recipe
    if not wheel.files or recipe.app.include or any(item.source or item.writable for item in recipe.data):
        return bool(wheel.files)
    tops = {name.partition("/")[0] for name in (*selection.beside, *selection.folders)}
    tops = {top for top in tops if not top.upper().startswith(_NEVER_READ)}
    return bool(tops & checkout.words.quoted if wheel.is_native else tops)


def _source_roots(checkout: Checkout, wheel: OwnWheel, joining: Mapping[str, str]) -> dict[str, Path]:
    """The import roots, and where an unfrozen run finds each. Some of a wheel's files are in no checkout."""
    folder = checkout.tree.root
    roots = {root: folder / root for root in checkout.roots}
    is_whole = all((folder / name).is_file() for name in joining.values())
    for path, name in joining.items():
        root = name.removesuffix(path).rstrip("/")
        roots.setdefault(root, folder / root if is_whole else wheel.site_packages)
    return roots


def _command(checkout: Checkout, name: str, layout: _Layout) -> Command:
    roots = tuple(map(layout.place, checkout.roots_of[name]))
    if name in checkout.scripts:
        return Command(("script", layout.place(checkout.scripts[name]), ""), roots)
    module, _, function = checkout.recipe.app.all_commands[name].entry.partition(":")
    return Command(("function" if function else "module", module, function), roots)
