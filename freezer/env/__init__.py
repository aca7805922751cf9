"""Lock an app's requirements and install them, through uv."""

from freezer.env.environment import Environment, InstalledFile
from freezer.env.install import app_environment, tool_environment_for
from freezer.env.interpreter import Interpreter, find_interpreter
from freezer.env.lockfile import Lock, LockedModel, LockedPackage, Source, read_lock
from freezer.env.locking import ensure_lock, lock_changes, lock_path
from freezer.env.models import ModelFiles, model_files
from freezer.env.wanted import Wanted, packages_for

__all__ = [
    "Environment",
    "InstalledFile",
    "Interpreter",
    "Lock",
    "LockedModel",
    "LockedPackage",
    "ModelFiles",
    "Source",
    "Wanted",
    "app_environment",
    "ensure_lock",
    "find_interpreter",
    "lock_changes",
    "lock_path",
    "model_files",
    "packages_for",
    "read_lock",
    "tool_environment_for",
]
