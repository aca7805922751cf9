"""Turns a recipe's smoke cases into a bundle's, and plans the inputs that may ship."""

import hashlib
import os
from dataclasses import replace
from itertools import permutations
from pathlib import Path

from freezer.base.errors import UsageError
from freezer.base.files import is_within
from freezer.base.progress import Progress
from freezer.base.text import decode
from freezer.build.data.files import walk_folder
from freezer.build.plan import Part
from freezer.manifest.model import CASE_FILES, Case, Server
from freezer.recipe import Recipe, SmokeCase
from freezer.source.secrets import holds_token, privacy_warnings, secret_kind, without_secrets
from freezer.source.tree import SourceTree


def plan_cases(plan: Part, recipe: Recipe, dist: Path = Path("dist"), progress: Progress | None = None) -> list[Case]:
    """Whole, with all that is private in them. private_cases.py says what of that a manifest gets."""
    cases, tree = [], SourceTree(recipe.folder)
    for index, written in enumerate(recipe.smoke):
        inputs = inputs_of(written, recipe.folder)
        case = _case(written, tuple(inputs), recipe.folder)
        expected = [recipe.folder / written.stdout_file] if written.stdout_file else []
        if any(is_private(path, tree) for path in (*inputs.values(), *expected)):
            cases.append(replace(case, private=True))
            continue
        files: dict[str, str] = {}
        folders: list[str] = []
        for name, source in inputs.items():
            target = Path(CASE_FILES, str(index), name).as_posix()
            files.update(walk_folder(source, target, folders, dist) if source.is_dir() else {target: str(source)})
        files, warnings = without_secrets(files, (), "name it in the case's `files`")
        for warning in warnings + privacy_warnings(files.values(), dist):
            (progress or Progress()).warn(warning)
        plan.folders.update(folders)
        for bundle_path, path in files.items():
            plan.add_users_file(bundle_path, path, "data", "smoke")
        cases.append(case)
    return cases


def inputs_of(case: SmokeCase, folder: Path) -> dict[str, Path]:
    """By their name in the case's working directory."""
    inputs = {(_name_in_view(file), Path(os.path.normpath(folder / file))): file for file in case.files}
    for (name, source), (inner, inner_source) in permutations(inputs, 2):
        if is_within(inner.casefold(), name.casefold()) and inner_source != source / inner[len(name) + 1 :]:
            raise UsageError(
                f"The case {case.name!r} has the inputs {inputs[name, source]} and {inputs[inner, inner_source]}, "
                f"which would both be {name} in its working directory.",
                "Rename one, or name the folders that hold them: a folder keeps its name.",
            )
    return dict(inputs.keys())


def is_private(path: Path, tree: SourceTree) -> bool:
    """Whether a file or a folder is, or holds, a secret, what git ignores, or what lies outside the project."""
    path = Path(os.path.normpath(path))
    project = tree.repository.root if tree.repository else tree.root.resolve()
    # An input that is a link counts by where the link lies.
    if not (path.parent.resolve() / path.name).is_relative_to(project) or tree.is_ignored(path):
        return True
    inside = (each for each in path.rglob("*") if not {".git", "__pycache__"} & set(each.parts))
    for each in map(Path.resolve, (path, *inside)):
        if (each.is_relative_to(project) and tree.is_ignored(each)) or (each.is_file() and holds_token(each)):
            return True
    return bool(SourceTree(path).ignored) if path.is_dir() else secret_kind(path) is not None


def _name_in_view(file: str) -> str:
    path = Path(os.path.normpath(file))
    return path.name if path.is_absolute() or ".." in path.parts else path.as_posix()


def _case(written: SmokeCase, files: tuple[str, ...], folder: Path) -> Case:
    same = ("name", "args", "stdin", "env", "timeout", "repeat", "start_method", "exit_code", "stdout_contains")
    reply = (written.url_status, written.url_contains, written.url_body, written.url_error)
    case = Case(
        **{key: getattr(written, key) for key in same},
        files=files,
        tolerance=written.tolerance,
        creates=written.creates,
        command=written.command,
        stays_up=written.stays_up,
        allow_system=written.allow_system,
        allow_thread_errors=written.allow_thread_errors,
        server=Server(written.url, *reply) if written.url else None,
    )
    if not written.stdout_file:
        return case
    expected = (folder / written.stdout_file).read_bytes()
    try:
        return replace(case, stdout=decode(expected))
    except UnicodeDecodeError:  # not text, so it is compared byte for byte
        return replace(case, stdout_sha256=hashlib.sha256(expected).hexdigest(), stdout_size=len(expected))
