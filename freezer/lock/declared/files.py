"""The files in which projects declare their dependencies. Reading them starts no process."""

import re
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from freezer.base.errors import UsageError
from freezer.base.text import decode
from freezer.lock.conda.environment import is_conda_environment, read_conda_environment
from freezer.lock.declared.pip import PipReader
from freezer.lock.declared.pyproject import (
    is_pylock,
    is_script,
    lookup,
    pyproject_of,
    script_block,
    setup_text,
    workspace_root,
)
from freezer.lock.requirements import ProjectFiles, Requirements
from freezer.recipe import Recipe

# Another name is a file only where it exists: ruamel.yaml, discord.py, flufl.lock and jaraco.toml may be packages.
_ALWAYS_A_FILE = re.compile(
    r"[\w.-]*requirements[\w.-]*\.(txt|in)|(pyproject|pixi|pylock[\w.-]*)\.toml|(environment|conda)\.ya?ml"
    r"|(uv|poetry|pdm|pixi|Pipfile)\.lock|setup\.(py|cfg)"
)
_FILE_ENDING = re.compile(r"(\.(txt|in|lock|toml|cfg|ya?ml|pyw?)|Pipfile)$")
_CONDA_LIST = re.compile(r"(?m)^dependencies\s*:")
_LOCKS = ("uv.lock", "poetry.lock", "pylock.toml")
_LATER_FILES = (
    *(f"{stem}.{ending}" for stem in ("environment", "conda", "env") for ending in ("yml", "yaml")),
    *("requirements/base.txt", "requirements.in"),
)
_EXPORTS = {
    "Pipfile": "pipenv requirements > requirements.txt",
    "Pipfile.lock": "pipenv requirements > requirements.txt",
    "pdm.lock": "pdm export -o requirements.txt",
    "pixi.lock": "pixi workspace export conda-environment environment.yml",
    "pixi.toml": "pixi workspace export conda-environment environment.yml",
}


def declaring_files(folder: Path, script: Path | None = None) -> list[Path]:
    """The files that list what the app in `folder` depends on, the most exact first. `script` is the app's start."""
    found = []
    if script and script.is_file():
        found += [script] if script_block(script) is not None else []
        found.append(script.with_name("requirements.txt"))
    found += [folder / name for name in (*_LOCKS, "requirements.txt", dependencies_file(folder), *_LATER_FILES) if name]
    return [path for path in dict.fromkeys(found) if path.is_file() and _lists_packages(path)]


def _lists_packages(path: Path) -> bool:
    """A YAML file of such a name may as well hold the app's settings."""
    return not is_conda_environment(path) or bool(_CONDA_LIST.search(decode(path.read_bytes(), "replace")))


def dependencies_file(folder: Path) -> str:
    """The name of the project's own file that has its dependencies, or that may compute them; empty if none does."""
    table = pyproject_of(folder)
    project = lookup(table, "project")
    if "dependencies" in (*project, *project.get("dynamic", ())) or lookup(table, "tool", "poetry", "dependencies"):
        return "pyproject.toml"
    if "project" in table:
        return ""
    if "install_requires" in setup_text(folder):
        return "setup.py" if (folder / "setup.py").is_file() else "setup.cfg"
    return "pyproject.toml" if "flit" in lookup(table, "tool") else ""


def read_requirements(recipe: Recipe) -> Requirements:
    found, settings = Requirements(), recipe.environment
    if settings.use:
        return found
    if isinstance(settings.requirements, str):
        add_file(found, recipe.folder / settings.requirements)
    else:
        for line in settings.requirements or ():
            if file := named_file(line.strip(), recipe.folder):
                add_file(found, file)
            else:
                PipReader(found).add_lines([(str(recipe.path), line)], recipe.folder, found.needs)
    if settings.project:
        _add_app(found, (recipe.folder / settings.project).resolve())
    extras, groups = (tuple(sorted(set(map(canonicalize_name, names)))) for names in (settings.extras, settings.groups))
    if found.project and not is_script(found.project.declaration):
        found.project = replace(found.project, extras=extras, groups=groups)
    elif extras or groups:
        raise UsageError(
            f"[environment] {'extras' if extras else 'groups'} needs a project, and the requirements name none.",
            'Set project = ".", or write the extra in the requirement, as in "name[extra]".',
        )
    return found


def named_file(line: str, folder: Path) -> Path | None:
    """The file that an item of the recipe's list names, with or without -r."""
    name = re.sub(r"^(-r|--requirement)[\s=]*", "", line)
    name = name.strip("\"'") if name != line else name
    if "://" in name or name.startswith("-"):
        return None
    path = folder / name.replace("\\", "/")
    if name != line or _ALWAYS_A_FILE.fullmatch(name):
        return path
    if not _FILE_ENDING.search(name) or path.is_dir():
        return None
    if path.name != name:  # no package's name has a folder in it
        return path
    return path if path.is_file() and (not is_script(path) or script_block(path) is not None) else None


def add_file(found: Requirements, path: Path) -> None:
    if not path.is_file():
        raise UsageError(f"{path} does not exist.", "Correct [environment] requirements; paths start at the recipe.")
    if path.name in _EXPORTS:
        raise UsageError(f"freezer cannot read {path.name}.", f"Run `{_EXPORTS[path.name]}`, and name that file.")
    if is_conda_environment(path):
        if found.conda:
            raise UsageError(f"{path} is the second conda environment in the requirements.", "Merge the two files.")
        found.conda = read_conda_environment(path)
        PipReader(found).add_lines(((str(path), line) for line in found.conda.pip), path.parent, found.needs)
    elif path.suffix in (".toml", ".cfg", ".py", ".pyw") or path.name in ("uv.lock", "poetry.lock"):
        files = _project_files(path.parent.resolve() / path.name)
        found.project = _joined(found.project, files) if found.project else files
    else:
        PipReader(found).add_file(path, found.needs)


def _joined(first: ProjectFiles, second: ProjectFiles) -> ProjectFiles:
    """Two files of one project, such as its pyproject.toml and its lock. The more exact one counts."""
    declarations, locks = {first.declaration, second.declaration}, {first.lock, second.lock} - {None}
    has_script = len(declarations) > 1 and any(map(is_script, declarations))
    if first.folder != second.folder or has_script or len(locks) + sum(map(is_pylock, declarations)) > 1:
        raise _two_projects(first.lock or first.declaration, second.lock or second.declaration)
    return first if first.lock or is_pylock(first.declaration) else second


def _project_files(path: Path) -> ProjectFiles:
    if path.suffix == ".lock":
        if (declaration := path.with_name("pyproject.toml")).is_file():
            return ProjectFiles(declaration, path)
        if path.name == "poetry.lock":
            raise UsageError(f"{path} has no pyproject.toml beside it.", "Put the project's pyproject.toml there.")
        return ProjectFiles(path, path)
    if path.suffix != ".toml" or path.name == "pyproject.toml" or is_pylock(path):
        return ProjectFiles(path)
    raise UsageError(f"{path} is not a pyproject.toml or a pylock.toml.", "Give it the name that its format requires.")


def _add_app(found: Requirements, folder: Path) -> None:
    declaration = next(filter(Path.is_file, (folder / "pyproject.toml", folder / "setup.py")), None)
    if declaration is None:
        raise UsageError(
            f"[environment] project names {folder}, which has no pyproject.toml or setup.py.",
            "Name the project's own folder, or use `requirements` for an app that is not a package.",
        )
    root = workspace_root(folder)
    lock = next(filter(Path.is_file, (root / "uv.lock", folder / "poetry.lock")), None)
    if named := found.project:
        if named.folder not in (folder, root) or is_script(named.declaration):
            raise _two_projects(declaration, named.declaration)
        if is_pylock(named.declaration):
            declaration = named.declaration
        lock = named.lock
    found.project = ProjectFiles(declaration, lock, is_app=True)


def _two_projects(one: Path, other: Path) -> UsageError:
    return UsageError(
        f"The recipe takes dependencies from two projects: {one} and {other}.",
        'Keep one, and list the other\'s folder as a requirement, such as "./library".',
    )
