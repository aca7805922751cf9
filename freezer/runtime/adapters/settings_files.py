"""Lets python-dotenv and pydantic-settings find the settings file that ships beside the app.

The first looks for a file of source among its callers, and there may be none. The second looks in the working folder,
which was the project's for the developer, and can be any for the customer.
"""

import functools
import os
import sys
from pathlib import Path
from typing import Any

from .. import links
from ..layout import Bundle


def _shipped(bundle: Bundle, name: Any) -> str | None:
    """The file that a relative path would name in the app's folder."""
    if not isinstance(name, str | os.PathLike) or os.path.isabs(os.path.expanduser(name)):
        return None
    return next(filter(os.path.isfile, (os.path.join(folder, name) for folder in (bundle.home, bundle.root))), None)


def _callers_folder(bundle: Bundle) -> str:
    """By `__file__`, which compiled modules have too."""
    frame: Any = sys._getframe(1)
    while frame and (frame.f_globals is globals() or str(frame.f_globals.get("__name__")).startswith("dotenv.")):
        frame = frame.f_back
    file = frame and frame.f_globals.get("__file__")
    return os.path.dirname(os.path.abspath(file)) if file else bundle.root


def _above(bundle: Bundle, folder: str) -> list[Path]:
    """Innermost first. From a one-file executable's unpacked files, the way leads on beside the executable."""
    folders = [Path(folder), *Path(folder).parents]
    if bundle.is_one_file:
        for top in (bundle.root, bundle.shipped):
            if Path(top) in folders:
                return [*folders[: folders.index(Path(top)) + 1], Path(bundle.home), *Path(bundle.home).parents]
    return folders


def adapt_dotenv(main: Any, bundle: Bundle) -> None:
    find, initialise = main.find_dotenv, main.DotEnv.__init__

    @functools.wraps(find)
    def find_dotenv(filename: str = ".env", raise_error_if_not_found: bool = False, usecwd: bool = False) -> str:
        if usecwd:
            found = find(filename, usecwd=True) or _shipped(bundle, filename)
        else:
            paths = (folder / os.path.expanduser(filename) for folder in _above(bundle, _callers_folder(bundle)))
            found = next((str(path) for path in paths if os.path.exists(path) and not os.path.isdir(path)), None)
        if not found and raise_error_if_not_found:
            raise OSError("File not found")
        return found or ""

    @functools.wraps(initialise)
    def initialise_with_shipped(self: Any, dotenv_path: Any = None, *arguments: Any, **keywords: Any) -> None:
        if (shipped := _shipped(bundle, dotenv_path)) and not os.path.exists(dotenv_path):
            dotenv_path = shipped
        initialise(self, dotenv_path, *arguments, **keywords)

    def from_shipped(edit: Any) -> Any:
        """A new file with only that key would hide all the others."""

        @functools.wraps(edit)
        def edit_a_copy(dotenv_path: Any, *arguments: Any, **keywords: Any) -> Any:
            if (shipped := _shipped(bundle, dotenv_path)) and not os.path.exists(dotenv_path):
                links.copy_file(shipped, os.path.join(os.getcwd(), dotenv_path))
            return edit(dotenv_path, *arguments, **keywords)

        return edit_a_copy

    main.set_key, main.unset_key = from_shipped(main.set_key), from_shipped(main.unset_key)
    main.find_dotenv, main.DotEnv.__init__ = find_dotenv, initialise_with_shipped


def adapt_pydantic(sources: Any, bundle: Bundle) -> None:
    """It reads several files in order, so one in the working folder overrides what ships, setting by setting."""

    def with_shipped(files: Any) -> Any:
        if files is None:
            return None
        written = list(files) if isinstance(files, list | tuple) else [files]
        return [*filter(None, (_shipped(bundle, file) for file in written)), *written]

    read_env_files = sources.DotEnvSettingsSource._read_env_files

    def read_with_shipped_env_files(source: Any, *arguments: Any, **keywords: Any) -> Any:
        written, source.env_file = source.env_file, with_shipped(source.env_file)
        try:
            return read_env_files(source, *arguments, **keywords)
        finally:
            source.env_file = written

    sources.DotEnvSettingsSource._read_env_files = read_with_shipped_env_files
    if mixin := getattr(sources, "ConfigFileSourceMixin", None):  # JSON, TOML and YAML, from version 2.2
        read_files = mixin._read_files
        mixin._read_files = lambda source, files, *more, **keywords: read_files(
            source, with_shipped(files), *more, **keywords
        )
