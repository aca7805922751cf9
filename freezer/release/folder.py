"""The folder of a release, which appears whole or not at all."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from psutil import pid_exists

from freezer.base.errors import UsageError
from freezer.base.files import digest_of, hash_file, remove
from freezer.base.progress import Step
from freezer.base.renames import rename
from freezer.base.text import decode
from freezer.manifest import Manifest

SUMS_NAME = "SHA256SUMS"

_ANOTHER = "Give --out a new or empty folder."


@dataclass(frozen=True)
class ReleasedFile:
    name: str
    size: int
    sha256: str


def plain_name(name: str) -> str:
    """Hosts rename an upload that has other characters, after which its checksum would not be found."""
    plain = re.sub(r"[^A-Za-z0-9._+-]", "_", name)
    return plain if name.isascii() else f"{plain}_{digest_of(name)[:6]}"


def file_stem(manifest: Manifest) -> str:
    return "-".join(map(plain_name, (manifest.name, manifest.version, manifest.platform)))


def listed_sums(folder: Path) -> dict[str, str]:
    """The hashes in a release's checksum file, by file name."""
    text = decode((folder / SUMS_NAME).read_bytes(), "replace") if (folder / SUMS_NAME).is_file() else ""
    return {name: sha256 for sha256, name in re.findall(r"(?m)^([0-9a-f]{64}) [ *](.+)$", text)}


def require_replaceable(out: Path, apps: Collection[str], bundles: Collection[Path]) -> None:
    """Only an earlier release of the same apps is ever replaced."""
    if inside := next((bundle for bundle in bundles if out.is_relative_to(bundle.resolve())), None):
        raise UsageError(f"{out} is inside the bundle {inside}, which a release never changes.", _ANOTHER)
    if not os.path.lexists(out):
        return
    if not out.is_dir():
        raise UsageError(f"{out} is not a folder.", _ANOTHER)
    if out == Path.cwd().resolve() or os.path.ismount(out):
        raise UsageError(
            f"{out} is the working directory or a mount point, which cannot be replaced in one step.",
            "Give --out a folder inside it.",
        )
    own = {name for name in listed_sums(out) if name.startswith(tuple(f"{plain_name(app)}-" for app in apps))}
    if others := {path.name for path in out.iterdir()} - own - ({SUMS_NAME} if own else set()):
        raise UsageError(f"{out} holds {min(others)}, which is not part of an earlier release of this app.", _ANOTHER)


@contextmanager
def scratch_beside(out: Path) -> Iterator[Path]:
    """A folder on the same disk as `out`. It also removes those that killed releases left."""
    prefix = f".{out.name}.draft-"
    out.parent.mkdir(parents=True, exist_ok=True)
    for path in list(out.parent.iterdir()):
        owner = path.name.removeprefix(prefix)
        if owner != path.name and owner.isdecimal() and (int(owner) == os.getpid() or not pid_exists(int(owner))):
            remove(path)
    scratch = out.with_name(f"{prefix}{os.getpid()}")
    scratch.mkdir()
    try:
        yield scratch
    finally:
        remove(scratch)


def replace_folder(draft: Path, out: Path) -> None:
    """If freezer is killed between the two renames, the earlier release is in the hidden folder beside `out`."""
    aside = out.with_name(f".{out.name}.previous")
    if out.exists():
        remove(aside)
        rename(out, aside)
    try:
        rename(draft, out)
    except BaseException:
        if aside.exists() and not out.exists():
            rename(aside, out)
        raise
    remove(aside)


def write_sums(folder: Path, step: Step) -> tuple[ReleasedFile, ...]:
    sizes = {name: (folder / name).stat().st_size for name in sorted(os.listdir(folder))}
    step.expect(sum(sizes.values()))
    files = tuple(ReleasedFile(name, size, hash_file(folder / name, step.advance)) for name, size in sizes.items())
    (folder / SUMS_NAME).write_bytes("".join(f"{file.sha256}  {file.name}\n" for file in files).encode())
    return files
