"""Where things are in the running bundle, and what the build recorded for the runtime."""

import marshal
import os
import sys

from . import unpacked

TYPE_CHECKING = False  # the typing module is too slow to import at every start
if TYPE_CHECKING:
    from typing import Any


class Bundle:
    def __init__(self, internal: str) -> None:
        self.internal = internal
        self.shipped = os.path.dirname(internal)
        with open(os.path.join(internal, "app.bin"), "rb") as file:
            self.settings: dict[str, Any] = marshal.load(file)
        self.targets: list[str] = [item["target"] for item in self.settings["data"]]
        # The executable's folder and that of the app's modules. Only a one-file executable's differ from `shipped`.
        self.home, self.root = unpacked.find_roots(internal, self.targets)
        self.name: str = self.settings["name"]
        self.stdlib = self.path(self.settings["stdlib"])
        self.extensions = self.path(self.settings["extensions"])
        self.site_packages = self.path(self.settings["site_packages"])
        self.python = self.path(self.settings["python"])
        self.import_roots = [self.path(root) for root in self.settings["import_roots"]]

    def path(self, relative: str) -> str:
        return os.path.normpath(os.path.join(self.root_of(relative), relative))

    def root_of(self, relative: str) -> str:
        return self.shipped if relative.partition("/")[0] == "_internal" else self.root

    def beside_executable(self, relative: str) -> str:
        return os.path.normpath(os.path.join(self.home, relative))

    def user_folder(self, kind: str) -> str:
        """The app's own "cache" or "state" folder of the current user."""
        if sys.platform == "win32":
            return os.path.join(os.environ.get("LOCALAPPDATA") or os.path.expanduser("~"), self.name, kind)
        default = {"cache": "~/.cache", "state": "~/.local/state"}[kind]
        return os.path.join(os.environ.get(f"XDG_{kind.upper()}_HOME") or os.path.expanduser(default), self.name)
