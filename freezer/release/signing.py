"""A copy of a bundle in which every executable is signed, with a manifest that says so."""

import itertools
import os
import posixpath
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from freezer.base.files import copy_and_hash, hash_file
from freezer.base.progress import Progress
from freezer.manifest import Manifest, manifest_bytes
from freezer.manifest.model import INITIAL_DATA, MANIFEST_NAME, FileEntry
from freezer.output.onefile.reading import reader_of
from freezer.output.onefile.repacking import repack
from freezer.release.members import is_for_windows, program_and_data
from freezer.release.signer import Signer


def signed_copy(
    bundle: Path, manifest: Manifest, signer: Signer, scratch: Path, progress: Progress
) -> tuple[Path, tuple[str, ...]]:
    """Returns the copy, and the paths of what was signed."""
    folders = (scratch / f".signing{number}" for number in itertools.count())
    unchanged = []
    with progress.step(f"Sign the executables of {manifest.name} for {manifest.platform}") as step:

        def sign(paths: Iterable[str], write: Callable[[str, Path], object]) -> dict[str, Path]:
            """Each in a folder of its own, since a tool may leave a backup beside the file."""
            signed: dict[str, Path] = {}
            for path in paths:
                if initial := signed.get(f"{INITIAL_DATA}/{path}"):  # the two must stay the same
                    signed[path] = initial
                    continue
                file = signed[path] = next(folders) / posixpath.basename(path)
                file.parent.mkdir(parents=True)
                write(path, file)
                file.chmod(0o755)
                before = hash_file(file)
                step.note(path)
                signer.sign(file, f"{path} of the {manifest.platform} bundle", progress)
                if hash_file(file) == before:
                    unchanged.append(path)
            return signed

        read, source = reader_of(bundle, manifest), bundle
        # A one-file executable of protocol 1 cannot be packed again, so only the whole is signed.
        packed = manifest.packed if manifest.protocol > 1 else {}
        if inner := sign(_to_sign(manifest, packed), lambda path, file: file.write_bytes(read(path))):
            source = next(folders)
            source.mkdir()
            manifest = repack(bundle, manifest, inner, source)
        repacked = {manifest.executable, *manifest.commands.values()} if inner else set()
        outer = sign(
            _to_sign(manifest, manifest.files),
            lambda path, file: copy_and_hash((source if path in repacked else bundle) / path, file),
        )
        files = {
            path: replace(manifest.files[path], size=file.stat().st_size, sha256=hash_file(file))
            for path, file in outer.items()
        }
        copy = _copy(bundle, replace(manifest, files=manifest.files | files), outer, scratch / manifest.name)
        signed = tuple(sorted({*inner, *outer} - {*unchanged}))
        step.note(f"{len(signed)} signed")
    if unchanged:
        progress.warn(f"The signing command did not change {', '.join(unchanged)}, so no signature is in the release.")
    if intact := [path for path, entry in manifest.contents.items() if _is_intact_program(manifest, path, entry)]:
        progress.warn(f"Not signed, since [build] intact keeps their packages as they are: {', '.join(intact)}.")
    return copy, signed


def _to_sign(manifest: Manifest, files: dict[str, FileEntry]) -> list[str]:
    """Windows checks each program that starts, so there those of the packages and the data are signed too."""
    ours = {manifest.executable, manifest.python, *manifest.commands.values()}
    return [
        path
        for path, entry in sorted(files.items(), key=lambda item: not item[0].startswith(INITIAL_DATA))
        if path in ours or (_is_windows_program(manifest, path) and not _is_intact_program(manifest, path, entry))
    ]


def _is_windows_program(manifest: Manifest, path: str) -> bool:
    return is_for_windows(manifest) and path.lower().endswith(".exe")


def _is_intact_program(manifest: Manifest, path: str, entry: FileEntry) -> bool:
    return entry.owner in manifest.intact and _is_windows_program(manifest, path)


def _copy(bundle: Path, manifest: Manifest, signed: dict[str, Path], copy: Path) -> Path:
    """The other files are hard links where the disk allows it."""
    program, data = program_and_data(bundle, manifest)
    for path, member in (program | data).items():
        (copy / path if member is None else (copy / path).parent).mkdir(parents=True, exist_ok=True)
        if member is None or path == MANIFEST_NAME:
            continue
        # Writable data starts from its first contents, which must not share a file with it.
        if path in signed or member.source != bundle / path or not _link(member.source, copy / path):
            copy_and_hash(signed.get(path, member.source), copy / path)
            (copy / path).chmod(0o755 if member.executable else 0o644)
    (copy / MANIFEST_NAME).write_bytes(manifest_bytes(manifest))
    return copy


def _link(source: Path, link: Path) -> bool:
    try:
        os.link(source, link)
    except OSError:
        return False
    return True
