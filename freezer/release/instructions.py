"""How to unpack a release, for the person who downloads it."""

from collections.abc import Iterator, Sequence

from freezer.manifest import Manifest
from freezer.release.archives import Archive
from freezer.release.folder import SUMS_NAME


def unpack_commands(manifest: Manifest, archives: Sequence[Archive]) -> Iterator[str]:
    """The names hold no character that a shell would read. Windows has a tar that unpacks zip."""
    on_windows = manifest.platform.startswith("windows")
    for archive in archives:
        if archive.holds == "symbols":
            continue
        if len(archive.parts) > 1 and on_windows:
            parts = "+".join(f'"{part}"' for part in archive.parts)
            yield f'copy /b {parts} "{archive.name}"'
        elif len(archive.parts) > 1:
            yield f"cat {archive.name}.[0-9]* > {archive.name}"
        yield f"{'unzip' if archive.name.endswith('.zip') and not on_windows else 'tar -xf'} {archive.name}"


def instructions(manifest: Manifest, archives: Sequence[Archive]) -> str:
    on_windows = manifest.platform.startswith("windows")
    check = "certutil -hashfile FILE SHA256" if on_windows else f"sha256sum -c --ignore-missing {SUMS_NAME}"
    lines = [
        f"{manifest.name} {manifest.version} for {manifest.platform}"
        + (f", with glibc {manifest.glibc} or newer" if manifest.glibc else ""),
        "",
        f"Check each download against {SUMS_NAME}:",
        f"    {check}",
        "",
        f"Unpack, in one folder{' and in cmd.exe' * on_windows}:",
        *(f"    {command}" for command in unpack_commands(manifest, archives)),
        "",
        f"Then run {manifest.name}/{manifest.executable}.",
    ]
    if any(archive.holds == "data" for archive in archives):
        lines.append("A data archive keeps its name until its contents change, so an update may not need it again.")
    lines += [
        f"{data.target} is not included" + (f": set {data.env} to its path." if data.env else ".")
        for data in manifest.data
        if data.mode == "external"
    ]
    return "\n".join(lines) + "\n"
