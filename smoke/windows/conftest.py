import ctypes
import shutil
import sys
from pathlib import Path

import pytest

from freezer.base.progress import Progress
from freezer.workflows.build import open_project
from freezer.workflows.rebuild import BuildOptions
from smoke.projects import CHECKOUT


@pytest.fixture(scope="session")
def plain_lock() -> bytes:
    """Resolving the backends again takes minutes under Wine."""
    return (CHECKOUT / "recipes/hello/recipe.lock").read_bytes()


@pytest.fixture(scope="session", autouse=True)
def nuitka_under_wine() -> None:
    """The locked Python gets what wine.py gave the one that runs the tests."""
    if hasattr(ctypes.cdll.ntdll, "wine_get_version"):
        prefix = open_project(
            CHECKOUT / "recipes/hello/recipe.toml", BuildOptions(locked=True), Progress()
        ).interpreter.prefix
        for added in (*Path(sys.prefix).glob("libs/libpython*.a"), Path(sys.prefix, "Lib/sitecustomize.py")):
            shutil.copyfile(added, prefix / added.relative_to(sys.prefix))
