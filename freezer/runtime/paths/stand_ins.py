"""Replaces a function by one that first rewrites its arguments, and that is otherwise hard to tell from it."""

import functools
import os
from types import FunctionType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Rewrite = Callable[[list[Any], dict[str, Any]], None]

_ABILITIES = (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks, os.supports_effective_ids)


class _Redirected:
    """Stands in for a native function or class. Unlike a Python function, it is no method as a class's attribute."""

    def __init__(self, original: "Any", call: "Any", place: "tuple[str, str]") -> None:
        self.__wrapped__, self._call, self._place = original, call, place
        self.__doc__, self.__module__ = original.__doc__, place[0]

    def __call__(self, /, *arguments: "Any", **keywords: "Any") -> "Any":
        return self._call(*arguments, **keywords)

    def __getattr__(self, name: str) -> "Any":
        return getattr(self.__wrapped__, name)

    @property  # type: ignore[misc]
    def __class__(self) -> "Any":
        """For isinstance, which torch asks about each name in its configuration."""
        return type(self.__wrapped__)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __reduce__(self) -> str:
        return self._place[1]

    def __instancecheck__(self, instance: object) -> bool:
        return isinstance(instance, self.__wrapped__)

    def __mro_entries__(self, bases: object) -> "tuple[Any]":
        return (self.__wrapped__,)

    def __or__(self, other: "Any") -> "Any":
        return self.__wrapped__ | other

    def __ror__(self, other: "Any") -> "Any":
        return other | self.__wrapped__


def moved(value: "Any", find: "Callable[[str], str | None]") -> "Any":
    """`value`, or the same kind of path into the bundle."""
    if isinstance(value, str):
        return find(value) or value
    if isinstance(value, bytes | os.PathLike) and (own := find(os.fsdecode(value))):
        if isinstance(os.fspath(value), bytes):
            return os.fsencode(own)
        path: Any = value
        return path / own if hasattr(path, "joinpath") else own  # an absolute path replaces the one that it joins
    return value


def redirect(module: "Any", name: str, rewrite: "Rewrite") -> None:
    """`name` may lead through classes and modules. One that this version of the library lacks is passed over."""
    *outer, last = name.split(".")
    holder = module
    for part in outer:
        holder = getattr(holder, part, None)
    original = getattr(holder, last, None)
    if original is None or type(original) is _Redirected:
        return
    if isinstance(holder, type):
        replacement = _as_method(next(vars(each)[last] for each in holder.__mro__ if last in vars(each)), rewrite)
    elif isinstance(original, FunctionType):
        replacement = _as_function(original, rewrite)
        replacement.__module__, replacement.__qualname__ = module.__name__, name  # where pickle finds it
    else:
        replacement = _Redirected(original, _rewriting(original, rewrite), (module.__name__, name))
    try:
        setattr(holder, last, replacement)
    except (TypeError, AttributeError):
        return  # a native class that cannot be changed
    _pass_on_abilities(original, replacement)


def replace_in_os(name: str, call: "Callable[..., Any]") -> None:
    """For a function of which more than the arguments must change."""
    original = getattr(os, name)
    setattr(os, name, replacement := _Redirected(original, call, ("os", name)))
    _pass_on_abilities(original, replacement)


def _pass_on_abilities(original: "Any", replacement: "Any") -> None:
    for able in _ABILITIES:
        if any(each is original for each in able):
            able.add(replacement)


def _as_function(function: "Any", rewrite: "Rewrite") -> "Any":
    return functools.wraps(function)(_rewriting(function, rewrite))


def _rewriting(function: "Any", rewrite: "Rewrite") -> "Any":
    def redirected(*arguments: "Any", **keywords: "Any") -> "Any":
        changed = list(arguments)
        rewrite(changed, keywords)
        return function(*changed, **keywords)

    return redirected


def _as_method(stored: "Any", rewrite: "Rewrite") -> "Any":
    """For what a class holds: a method, a class method or a static one."""
    if isinstance(stored, classmethod | staticmethod):
        return type(stored)(_as_function(stored.__func__, rewrite))
    method = _as_function(stored, rewrite)
    return method if hasattr(stored, "__get__") else staticmethod(method)
