"""The command line of `python`, for the executable that sys.executable names."""

import os
import sys

from . import interpreter, running
from .importer import PackLoader
from .layout import Bundle

_WITH_VALUE = "cmWX"
_SWITCHES = "bBdEiIOPqRsSuvVx"


def run(bundle: Bundle) -> None:
    options, rest = _parse(sys.argv[1:])
    given = dict(options)
    if "V" in given:
        print("Python", sys.version.split()[0])
        return
    for letter, value in options:
        if letter == "W":
            interpreter.filter_warnings(value)
    if "u" in given:
        interpreter.unbuffer()
    if ("X", "faulthandler") in options:
        import faulthandler

        faulthandler.enable()
    if not given.keys() & {"E", "I"}:
        sys.path[:0] = interpreter.path_set_by_app()
    # Unfrozen, the app's modules are found through the working folder or an install. Neither holds here.
    sys.path += bundle.import_roots
    first = [] if given.keys() & {"I", "P"} else [""]

    if "m" in given:
        sys.argv[:], sys.path[:0] = ["-m", *rest], [os.getcwd() for _ in first]
        running.run_module(given["m"], as_argv=True)
    elif "c" in given:
        sys.argv[:], sys.path[:0] = ["-c", *rest], first
        exec(compile(given["c"], "<string>", "exec", dont_inherit=True), running.new_main().__dict__)
    elif rest and _is_the_app(bundle, os.path.abspath(rest[0])):
        # `python *sys.argv` is how an app starts itself again, as Lightning does for each process of a training.
        sys.argv[:], sys.path[:0] = rest, bundle.import_roots
        running.run_entry(bundle)
    elif rest and rest[0] != "-":
        sys.argv[:] = rest
        _run_path(os.path.abspath(rest[0]), add_folder=bool(first))
    else:
        sys.argv[:], sys.path[:0] = rest or [""], first
        _run_standard_input()


def _parse(arguments: "list[str]") -> "tuple[list[tuple[str, str]], list[str]]":
    options: list[tuple[str, str]] = []
    rest = list(arguments)
    while rest and rest[0].startswith("-") and rest[0] != "-":
        word = rest.pop(0)
        if word == "--":
            break
        letters = "V" if word == "--version" else word[1:]
        while letters:
            letter, letters = letters[0], letters[1:]
            if letter in _SWITCHES:
                options.append((letter, ""))
            elif letter in _WITH_VALUE and (letters or rest):
                options.append((letter, letters or rest.pop(0)))
                letters = ""
                if letter in "cm":
                    return options, rest
            else:
                _refuse(f"unknown or incomplete option {word}")
    return options, rest


def _is_the_app(bundle: Bundle, path: str) -> bool:
    """The executable may have been renamed."""
    if os.path.realpath(os.path.dirname(path)) != os.path.realpath(bundle.home) or not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        start = file.read(64)
    return start.startswith((b"\x7fELF", b"MZ")) and b"\0" in start


def _run_path(path: str, *, add_folder: bool) -> None:
    if os.path.isdir(path) or path.endswith((".zip", ".pyz")):
        import runpy

        runpy.run_path(path, run_name="__main__")
        return
    if not PackLoader.packs.holds(path) and not os.path.exists(path):
        _refuse(f"can't open file {path!r}: [Errno 2] No such file or directory")
    if add_folder:
        sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    running.run_script(path)


def _run_standard_input() -> None:
    namespace = running.new_main().__dict__
    if sys.stdin.isatty():
        import code

        code.interact(local=namespace)
    else:
        exec(compile(sys.stdin.buffer.read(), "<stdin>", "exec", dont_inherit=True), namespace)


def _refuse(reason: str) -> None:
    print(f"{sys.executable}: {reason}", file=sys.stderr)
    sys.exit(2)
