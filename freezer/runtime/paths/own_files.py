"""Decides whether a relative path means one of the app's own files, or one in the caller's folder.

It is the app's own if the bundle has it, or if it lies in a writable target. It is the caller's if the caller named it
on the command line or in a variable, if it is there and the caller gave it in another way (listening.py), if it is
there inside a folder that the caller named, or if the app has written it there.
"""

import os
import time

from ..layout import Bundle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

_INHERITED = "_FREEZER_CALLER"  # the caller's folder, and then what the caller named, on a line each
_MOST_INHERITED = 200  # a variable's size is limited
_stat, _mkdir = os.stat, os.mkdir  # as they are before any is redirected


def _exists(path: str) -> bool:
    try:
        _stat(path)
    except (OSError, ValueError):
        return False
    return True


def _with_folders(relative: str) -> "list[str]":
    """Itself, and each folder above it, up to the empty path."""
    paths = [relative]
    while paths[-1]:
        paths.append(os.path.dirname(paths[-1]))
    return paths


class OwnFiles:
    def __init__(self, bundle: Bundle, is_module: "Callable[[str], bool]") -> None:
        """`is_module` knows those whose source does not ship."""
        settings = bundle.settings
        self._root, self._is_module = bundle.root, is_module
        self._tops = {os.path.normcase(name): settings.moved.get(name, name) for name in settings.own_names}
        self._writable = {os.path.normcase(bundle.path(item.target)) for item in settings.data if item.is_writable}
        self._read: set[str] = set()
        self._written: set[str] = set()
        self._removed: set[str] = set()
        self._output: set[str | None] = set()  # files and folders, relative to the caller's
        self._folder, *named = os.environ.get(_INHERITED, "").split("\n")
        self._named, self._inherited = set(named), set(named)
        self._started = time.time()

    def start(self, arguments: "Iterable[str]") -> None:
        """The app's Python children inherit what the caller has named."""
        try:
            folder = os.getcwd()
        except OSError:
            folder = ""
        self._folder = "" if folder == self._root else folder
        words = {word for argument in arguments for word in (argument, *argument.replace("=", ",").split(",")) if word}
        words.update(value for value in os.environ.values() if self._starts_as_own(value) and _exists(value))
        self._named, self._inherited = set(), set()
        self._name(words)

    def shared_names(self) -> "list[str]":
        """Those of the app's top-level names that the caller's folder has too."""
        return [name for name in self._tops if self._folder and _exists(os.path.join(self._folder, name))]

    def name_existing(self, paths: "Iterable[str]") -> None:
        own_names = (path for path in paths if self._starts_as_own(path))
        self._name(path for path in own_names if _exists(os.path.join(self._folder, path)))

    def _name(self, paths: "Iterable[str]") -> None:
        named = {self._relative(os.path.join(self._folder, path)) for path in paths}
        new = {each for each in named if each == "" or (each and each.partition(os.sep)[0] in self._tops)}
        self._named |= new
        self._inherited |= new
        while len(self._inherited) > _MOST_INHERITED:
            self._inherited = set(map(os.path.dirname, self._inherited))
        os.environ[_INHERITED] = "\n".join([self._folder, *self._inherited])

    def _starts_as_own(self, path: str) -> bool:
        return os.path.normcase(os.path.normpath(path)).partition(os.sep)[0] in self._tops

    def for_reading(self, path: str, *, is_opened: bool = False) -> "str | None":
        """The path in the bundle, or None if `path` is to be taken as it is."""
        own = self._candidate(path)
        if own is None:
            return None
        may_be_made = self._is_writable(own) and not self._is_in_named_folder(path)
        if not (may_be_made or _exists(own) or self._is_module(own)):
            return None
        if is_opened:
            self._read.add(own)
        return own

    def for_writing(self, path: str, *, is_folder: bool = False) -> "str | None":
        """Outside the writable targets, only a file that the app has read is its own. The rest is output."""
        own = self._candidate(path)
        if own is None:
            return None
        if not self._is_in_named_folder(path) and (self._is_writable(own) or own in self._read):
            return own
        if not is_folder:
            self._written.add(own)
        self._output.add(self._relative(path))
        if _exists(os.path.dirname(own)):  # so the app was told that this folder is there
            for folder in reversed(_with_folders(self._relative(path) or "")[1:-1]):
                if not _exists(folder):
                    _mkdir(folder)
        return None

    def hide(self, path: str) -> "str | None":
        """For a removal. An installed file or folder that the app could not write either stays, and is returned.

        For the rest of this run, `path` and all below it are then the caller's.
        """
        own = self.for_reading(path)
        if own is None or own in self._read or self._is_writable(own):
            return None
        self._removed.add(os.path.join(own, ""))
        return own

    def is_output(self, path: str) -> bool:
        """Whether the app, or a program that it started, has made this in the caller's folder during this run."""
        if self.for_reading(path) is not None:
            return False
        try:
            return self._relative(path) in self._output or _stat(path).st_ctime >= self._started
        except OSError:
            return False

    def _candidate(self, path: str) -> "str | None":
        if path.startswith("/") and not path.startswith(self._folder):
            return None  # as most are, tens of thousands of times in a start
        relative = self._relative(path)
        top, _, inside = (relative or "").partition(os.sep)
        if not relative or top not in self._tops or relative in self._named or not self._is_in_callers_folder():
            return None
        own = os.path.normpath(os.path.join(self._root, self._tops[top], *self._spelling(path, inside)))
        if self._removed and os.path.join(own, "").startswith(tuple(self._removed)) and not self._is_writable(own):
            return None
        may_be_callers = os.path.isabs(path) or not self._named.isdisjoint(_with_folders(relative))
        return None if own in self._written or (may_be_callers and _exists(path)) else own

    @staticmethod
    def _spelling(path: str, inside: str) -> "list[str]":
        """The parts of `inside`, in the case that `path` has them."""
        return os.path.normpath(path).split(os.sep)[-1 - inside.count(os.sep) :] if inside else []

    def _relative(self, path: str) -> "str | None":
        """To the caller's folder, in one case. Apps also make their paths absolute with os.getcwd()."""
        if not self._folder:
            return None
        path, folder = os.path.normcase(os.path.normpath(path)), os.path.normcase(os.path.join(self._folder, ""))
        if not os.path.isabs(path):
            return path
        return path[len(folder) :] if os.path.join(path, "").startswith(folder) else None

    def _is_in_named_folder(self, path: str) -> bool:
        return not self._named.isdisjoint(_with_folders(self._relative(path) or "")[1:-1])

    def _is_in_callers_folder(self) -> bool:
        try:
            return os.getcwd() == self._folder
        except OSError:
            return False

    def _is_writable(self, own: str) -> bool:
        inside = os.path.normcase(os.path.join(own, ""))
        return any(inside.startswith(target + os.sep) for target in self._writable)
