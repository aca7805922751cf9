"""Where a bundle's bytes go."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from freezer.manifest.model import FileEntry, Manifest
from freezer.size.savings import Saving, savings, stored_files
from freezer.size.usage import Usage

_KINDS = {
    "native libraries": re.compile(r"\.(so(\.\d+)*|pyd|dll)$"),
    "bytecode": re.compile(r"/code/[^/]+\.pack$|\.pyc$|/base_library\.zip$"),
    "Python source": re.compile(r"/sources/[^/]+\.pack$|\.pyi?$"),
    "C and C++ headers": re.compile(r"\.(h|hpp|cuh)$"),
    "metadata": re.compile(r"\.dist-info/"),
}


@dataclass(frozen=True)
class Sizes:
    # Each table has its largest entry first. Identical files that are stored once count once.
    # Not a docstring, which only some versions of pydantic copy into the schema.
    name: str
    total: int
    layers: dict[str, int]
    packages: dict[str, int]
    kinds: dict[str, int]
    pruned: dict[str, int]
    savings: tuple[Saving, ...]


def measure(manifest: Manifest, usage: Usage | None = None, bundle: Path | None = None) -> Sizes:
    """`usage` is given if the smoke cases were run, in `bundle`."""
    files = stored_files(manifest)

    def by(key: Callable[[str, FileEntry], str]) -> dict[str, int]:
        sizes: Counter[str] = Counter()
        for path, file in files.items():
            sizes[key(path, file)] += file.size
        return dict(sizes.most_common())

    return Sizes(
        name=manifest.name,
        total=sum(file.size for file in files.values()),
        layers=by(lambda _, file: file.layer),
        packages=by(lambda _, file: file.owner),
        kinds=by(_kind_of),
        pruned=dict(Counter(manifest.pruned).most_common()),
        savings=savings(manifest, usage, bundle),
    )


def _kind_of(path: str, file: FileEntry) -> str:
    if file.layer == "data":
        return "data"
    kind = next((kind for kind, pattern in _KINDS.items() if pattern.search(path)), None)
    return kind or ("executables" if file.executable else "package data")
