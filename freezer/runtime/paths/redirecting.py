"""Puts own_files.py in the way of each function that takes a path: Python's, native libraries', and other programs'."""

import builtins
import io
import os

from ..importer import PackLoader
from ..layout import Bundle
from ..watching import after_import
from .listings import listers
from .native import READERS, WRITERS
from .own_files import OwnFiles
from .removals import removers, removing
from .stand_ins import moved, redirect, replace_in_os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .stand_ins import Rewrite

own_files: OwnFiles

_OS_READERS = (
    *("stat", "lstat", "statvfs", "access", "readlink", "chdir", "chmod", "chown", "utime", "truncate"),
    *("listxattr", "getxattr", "setxattr"),
)
_PATH_READERS = ("abspath", "realpath", "exists", "lexists", "isfile", "isdir", "islink")  # native on Windows
_LONGEST_NATIVE_PATH = 260  # longer text for a C function is no relative path
_NEW_FILE_MODES = ("w", "wb", "w+", "w-", "x", "xb")
_SHELL_WORD = r"""(?<![^\s<>|;&(=])(?:"([^"$`%]+)"|'([^']+)'|([\w./\\+@-]+))(?![^\s<>|;&)])|"[^"]*"|'[^']*'"""


def _opened(path: str) -> "str | None":
    return own_files.for_reading(path, is_opened=True)


def _made(path: str) -> "str | None":
    return own_files.for_writing(path, is_folder=True)


def _first(find: "Callable[[str], str | None]", arguments: "list[Any]", keywords: "dict[str, Any]") -> None:
    if keywords.get("dir_fd") is not None:
        return
    if arguments:
        arguments[0] = moved(arguments[0], find)
    for name in keywords.keys() & {"path", "file"}:
        keywords[name] = moved(keywords[name], find)


def _every(find: "Callable[[str], str | None]", arguments: "list[Any]", keywords: "dict[str, Any]") -> None:
    """Bytes are a model's contents here, and never a path."""
    arguments[:] = [each if isinstance(each, bytes) else moved(each, find) for each in arguments]
    keywords.update({name: moved(each, find) for name, each in keywords.items() if not isinstance(each, bytes)})


def _open(arguments: "list[Any]", keywords: "dict[str, Any]") -> None:
    mode = str(arguments[1] if arguments[1:] else keywords.get("mode", "r"))
    _first(own_files.for_writing if "r" not in mode else _opened, arguments, keywords)


def _os_open(arguments: "list[Any]", keywords: "dict[str, Any]") -> None:
    flags = arguments[1] if arguments[1:] else keywords.get("flags", 0)
    _first(own_files.for_writing if flags & (os.O_TRUNC | os.O_EXCL) else _opened, arguments, keywords)


def _source_and_destination(arguments: "list[Any]", keywords: "dict[str, Any]") -> None:
    if len(arguments) >= 2 and keywords.get("src_dir_fd") is None and keywords.get("dst_dir_fd") is None:
        arguments[:2] = moved(arguments[0], own_files.for_reading), moved(arguments[1], own_files.for_writing)


def _database(arguments: "list[Any]", keywords: "dict[str, Any]") -> None:
    """sqlite also takes an address, such as file:words.db?mode=ro."""

    def find(name: str) -> "str | None":
        if not name.startswith("file:"):
            return _opened(name)
        from urllib.parse import quote, unquote

        path, mark, options = name.removeprefix("file:").partition("?")
        own = _opened(unquote(path))
        return own and f"file:{quote(own.replace(os.sep, '/'), '/:', errors='surrogateescape')}{mark}{options}"

    _every(find, arguments, keywords)


def _native_reader(arguments: "list[Any]", keywords: "dict[str, Any]") -> None:
    creates = any(isinstance(each, str) and each in _NEW_FILE_MODES for each in (*arguments, *keywords.values()))
    _every(own_files.for_writing if creates else _opened, arguments, keywords)


def _word(word: str) -> "str | None":
    """Of another program's command. A bare name is more likely a subcommand than a folder."""
    option, equals, value = word.rpartition("=")
    if "." not in value and "/" not in value and os.sep not in value:
        return None
    own = own_files.for_reading(value)
    return own and option + equals + own


def _shell_line(line: str) -> str:
    import re
    import shlex

    def replace(match: "re.Match[str]") -> str:
        word = match[1] or match[2] or match[3]
        is_output = match.string[: match.start()].rstrip().endswith(">")
        own = word and (own_files.for_writing(word) if is_output else _word(word))
        if not own:
            return match[0]
        return f'"{own}"' if os.name == "nt" else shlex.quote(own)

    return re.sub(_SHELL_WORD, replace, line)


def _command(command: "Any") -> "Any":
    if isinstance(command, list | tuple):
        return [moved(word, _word) for word in command]
    return _shell_line(command) if isinstance(command, str) else moved(command, _word)


def _system(arguments: "list[Any]", keywords: "dict[str, Any]") -> None:
    arguments[:1] = map(_command, arguments[:1])


def _popen(arguments: "list[Any]", keywords: "dict[str, Any]") -> None:
    if keywords.get("cwd") is not None:
        keywords["cwd"] = moved(keywords["cwd"], own_files.for_reading)
        return
    command = keywords["args"] if "args" in keywords else arguments[1]
    is_program_alone = isinstance(command, str) and not keywords.get("shell") and os.name != "nt"
    command = moved(command, _word) if is_program_alone else _command(command)
    if "args" in keywords:
        keywords["args"] = command
    else:
        arguments[1] = command


def _through_ctypes(ctypes: "Any") -> None:
    """Each function of each library that it opens. Their arguments count as the words of a command do."""
    initialise = ctypes.CDLL.__init__
    texts = (bytes, str, ctypes.c_char_p)

    def as_own(argument: "Any") -> "Any":
        text = getattr(argument, "_objects", argument)  # a pointer's bytes, unless it was made from an address
        if not isinstance(text, bytes | str) or len(text) > _LONGEST_NATIVE_PATH or not text.isascii():
            return argument
        own = moved(text, _word)
        return argument if own is text else type(argument)(own)

    def call(function: "Any", *arguments: "Any") -> "Any":
        return ctypes._CFuncPtr.__call__(
            function, *(as_own(each) if type(each) in texts else each for each in arguments)
        )

    def initialise_and_redirect(library: "Any", *arguments: "Any", **keywords: "Any") -> None:
        initialise(library, *arguments, **keywords)
        library._FuncPtr.__call__ = call

    ctypes.CDLL.__init__ = initialise_and_redirect


def _after_import(module: str, names: "tuple[str, ...]", rewrite: "Rewrite") -> None:
    def redirect_all(loaded: "Any") -> None:
        for name in names:
            redirect(loaded, name, rewrite)

    after_import(module, redirect_all)


def start(arguments: "list[str]") -> None:
    """In the app's own process, with the caller's arguments."""
    own_files.start(arguments)
    if own_files.shared_names():
        from .listening import listen

        listen(own_files, arguments)


def install(bundle: Bundle) -> None:
    global own_files
    own_files = OwnFiles(bundle, PackLoader.packs.holds)

    def first_is_read(arguments: "list[Any]", keywords: "dict[str, Any]") -> None:
        _first(own_files.for_reading, arguments, keywords)

    redirect(io, "open", _open)
    builtins.open = io.open
    redirect(os, "open", _os_open)
    redirect(os, "mkdir", lambda *call: _first(_made, *call))
    redirect(os, "system", _system)
    _after_import("os", _OS_READERS, first_is_read)
    _after_import(os.path.__name__, _PATH_READERS, first_is_read)
    for name, call in (listers(own_files) | removers(own_files)).items():
        replace_in_os(name, call)
    after_import("shutil", lambda shutil: setattr(shutil, "rmtree", removing(own_files, shutil.rmtree)))
    _after_import("os", ("link",), _source_and_destination)
    _after_import("_winapi", ("CopyFile2",), _source_and_destination)
    _after_import("_sqlite3", ("connect",), _database)
    _after_import("subprocess", ("Popen.__init__",), _popen)
    after_import("ctypes", _through_ctypes)
    for module, names in READERS.items():
        _after_import(module, names, _native_reader)
    for module, names in WRITERS.items():
        _after_import(module, names, lambda *call: _every(own_files.for_writing, *call))
