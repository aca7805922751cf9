"""Lets the app make a virtual environment, whose Python must find the bundle's libraries."""

import functools
import os
import sys
from typing import Any


def adapt_venv(venv: Any) -> None:
    describe = venv.EnvBuilder.ensure_directories

    @functools.wraps(describe)
    def ensure_directories(builder: Any, *arguments: Any, **keywords: Any) -> Any:
        if sys.platform != "win32":
            builder.symlinks = True  # a copy of the interpreter would look for its libraries beside itself
            return describe(builder, *arguments, **keywords)
        # venv knows what to do only with a python.exe, and a windowed command's interpreter has another name.
        own = sys._base_executable
        sys._base_executable = os.path.join(os.path.dirname(own), "python.exe")
        try:
            return describe(builder, *arguments, **keywords)
        finally:
            sys._base_executable = own

    venv.EnvBuilder.ensure_directories = ensure_directories
