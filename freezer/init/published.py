"""An app with no source here: a command of a published package, or of one of the folder's requirements."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from freezer.base.errors import UsageError
from freezer.init.declarations import Declarations, declarations_of
from freezer.init.entry import main_command
from freezer.init.index import Index
from freezer.lock.uv import UnsolvableError
from freezer.target import PYTHONS


@dataclass(frozen=True)
class Published:
    folder: Path  # where it is unpacked, for now
    declared: Declarations
    command: str
    entry: str


@contextmanager
def find_published(request: Requirement, listed: Path | list[str], index: Index, python: str) -> Iterator[Published]:
    """When the folder has requirements only they are searched, so a public namesake never replaces a private one."""
    with ExitStack() as stack:
        folder = _unpack(stack, listed or [str(request)], index, python)
        packages = [(each, declarations_of(each)) for each in distributions(path=[str(folder)])]
        for _, declared in packages:
            if request.name in declared.commands:
                yield Published(folder, declared, request.name, declared.commands[request.name])
                return
        for package, declared in packages:
            if canonicalize_name(declared.name) != canonicalize_name(request.name):
                continue
            mains = [file.parts[0] for file in package.files or () if file.parts[1:] == ("__main__.py",)]
            if not declared.commands and not mains:
                raise UsageError(
                    f"{declared.name} {declared.version} declares no command, and has no __main__.py.",
                    'Name a function of it, as in "package.module:function", or write a script that uses it.',
                )
            command = main_command(declared) if declared.commands else mains[0]
            yield Published(folder, declared, command, declared.commands.get(command, command))
            return
        offered = sorted(name for _, declared in packages for name in declared.commands)
        raise UsageError(
            f"{request.name} is not a script or package here, nor a command of this folder's requirements.",
            f"Name one of {', '.join(offered)}." if offered else "Add the package that has it to the requirements.",
        )


def _unpack(stack: ExitStack, requirements: Path | list[str], index: Index, python: str) -> Path:
    """The package may need another Python than the one that runs freezer."""
    errors = []
    for version in dict.fromkeys([python, *PYTHONS]):
        try:
            return stack.enter_context(index.unpack(requirements, version))
        except UnsolvableError as error:
            errors.append(error)
    raise errors[0]
