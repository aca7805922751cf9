"""Whether a recording still describes the app. One that does not is never followed.

An edit can make the app reach for what was left out, and an app that catches the error goes on to another result.
"""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from freezer.base.files import digest_of
from freezer.base.progress import Progress
from freezer.base.text import decode
from freezer.build.app.files import AppFiles
from freezer.build.cases import inputs_of, is_private
from freezer.build.data.files import FoundData
from freezer.build.slim.file import Recording, Slim, listed_as, slim_path
from freezer.cache.digests import remembered_hash
from freezer.cache.layer import Layer
from freezer.cache.store import Cache
from freezer.recipe import Recipe
from freezer.source.tree import SourceTree
from freezer.target import Platform

_LARGEST_READ = 1 << 20  # a larger file is a model or a table, which is read only when it has changed


def fresh_recording(
    slim: Slim,
    recipe: Recipe,
    platform: Platform,
    app: AppFiles,
    data: Sequence[FoundData],
    cache: Cache,
    progress: Progress,
) -> Recording | None:
    name, recording = slim_path(recipe).name, slim.platforms.get(platform.name)
    if recording is None:
        progress.warn(f"{name} has no recording for {platform.name}, so nothing is left out.")
        return None
    inputs = inputs_fingerprint(recording.inputs, own_files(recipe, app, data), cache)
    changes = {
        "the app's code": recording.app != app_fingerprint(app),
        "the files that it reads": bool(recording.inputs) and recording.input_contents != inputs,
        "its cases": recording.cases != cases_fingerprint(recipe),
        "their inputs or the recipe": recording.conditions not in ("", conditions_fingerprint(recipe, cache)),
    }
    if what := " and ".join(part for part, has_changed in changes.items() if has_changed):
        progress.warn(f"{name} is stale, so nothing is left out: {what} changed. Run `freezer slim` again.")
        return None
    return recording


def own_files(recipe: Recipe, app: AppFiles, data: Sequence[FoundData]) -> dict[str, str]:
    """The sources of those that are no modules, by bundle path."""
    files = {path: str(file) for path, file in (app.others | app.package_data).items() if file != slim_path(recipe)}
    for found in data:
        files |= found.files
    return files


def inputs_fingerprint(paths: Collection[str], files: Mapping[str, str], cache: Cache) -> str:
    """Of those of the app's `files` that are at these paths, or directly in them."""
    wanted = set(paths)
    listed = [path for path in sorted(files) if path.rpartition("/")[0] in wanted]
    return _fingerprint([listed, [(path, _content(files[path], cache)) for path in sorted(wanted & files.keys())]])


def _content(source: str, cache: Cache) -> str:
    """The same in a checkout with other line ends."""
    if os.path.getsize(source) <= _LARGEST_READ:
        return digest_of(Path(source).read_bytes().replace(b"\r\n", b"\n"))
    return remembered_hash(source, cache)


def contents_fingerprint(wheel: Layer[object]) -> str:
    """Of a distribution's sources and metadata, and after a hyphen of its data. Format 1 has only the first.

    Native code differs with the Python that it is for, and with stripping and relocating.
    """
    files = {listed_as(path): file.sha256 for path, file in wheel.files.items() if "/site-packages/" in path}
    code = {path for path in files if path.endswith((".py", "/METADATA", "/PKG-INFO"))}
    data = {path for path in files if "-info/" not in path} - code - set(map(listed_as, wheel.binaries))
    return "-".join(_fingerprint([(path, files[path]) for path in sorted(paths)]) for paths in (code, data))


def app_fingerprint(app: AppFiles) -> str:
    """The same in a checkout with other line ends."""
    return _fingerprint(
        [(path, decode(source.read_bytes(), "replace")) for path, source in sorted(app.modules.items())]
    )


def cases_fingerprint(recipe: Recipe) -> str:
    """Of the settings that decide what a case does."""
    cases = [
        case.model_dump(include={"command", "args", "stdin", "env", "files", "start_method", "url", "url_body"})
        for case in recipe.smoke
    ]
    data = [item.model_dump(include={"source", "hub", "revision", "target"}) for item in recipe.data]
    commands = {name: " ".join([each.entry, *each.args]) for name, each in recipe.app.commands.items()}
    app = recipe.app.model_dump(include={"entry", "args", "env"}) | {"commands": commands}
    if recipe.app.preload:
        app["preload"] = recipe.app.preload
    return _fingerprint([cases, data, app])


def conditions_fingerprint(recipe: Recipe, cache: Cache) -> str:
    """Of what else can send a case another way. Private inputs differ from one checkout to the next."""
    tree, files = SourceTree(recipe.folder), dict[str, object]()
    for case in recipe.smoke:
        for name, path in inputs_of(case, recipe.folder).items():
            if not is_private(path, tree):
                inside = SourceTree(path).names if path.is_dir() else [""]
                files |= {f"{name}/{each}": _content(str(path / each), cache) for each in inside}
    return _fingerprint([sorted(files.items()), recipe.app.cwd, recipe.environment.conda, recipe.build.exclude])


def _fingerprint(value: object) -> str:
    return digest_of(value)[:12]
