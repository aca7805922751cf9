"""Quicker ways to the same results, for work that large libraries give the standard library while they load."""

import marshal
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def find_modules_of_frames(inspect: "Any", folder: str) -> None:
    """To find a frame's module, inspect resolves the path of every loaded one. A dependency's frame names its own."""
    search = inspect.getmodule

    def getmodule(object: "Any", _filename: "str | None" = None) -> "Any":
        if inspect.isframe(object):
            path, variables = object.f_code.co_filename, object.f_globals
            if path.startswith(folder) and variables.get("__file__") == path:
                module = sys.modules.get(variables.get("__name__"))
                if getattr(module, "__dict__", None) is variables:
                    return module
        return search(object, _filename)

    inspect.getmodule = getmodule


def compile_methods_once(dataclasses: "Any") -> None:
    """Each method of a dataclass is compiled from text, and many texts repeat."""
    from functools import lru_cache

    @lru_cache(maxsize=256)
    def compiled(text: str) -> bytes:
        return marshal.dumps(compile(text, "<string>", "exec"))

    # Each class gets code objects of its own, since torch.compile keeps its caches on them.
    dataclasses.exec = lambda text, *namespaces: exec(marshal.loads(compiled(text)), *namespaces)
