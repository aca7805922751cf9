"""From bundles that pass their checks to the files that are published."""

import errno
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from freezer.base.errors import FreezerError, UsageError
from freezer.base.files import remove
from freezer.base.progress import Progress
from freezer.manifest import Manifest, find_bundles, read_manifest
from freezer.release.archives import Archive, Archiver
from freezer.release.folder import (
    ReleasedFile,
    file_stem,
    plain_name,
    replace_folder,
    require_replaceable,
    scratch_beside,
    write_sums,
)
from freezer.release.instructions import instructions, unpack_commands, update_commands
from freezer.release.inventory import inventory
from freezer.release.licenses import license_warnings, licenses_text
from freezer.release.members import below, debug_symbols, is_for_windows, program_and_data
from freezer.release.refusal import Refused, refuse_links, refuse_names_unfit_for_zip
from freezer.release.sbom import sbom_text
from freezer.release.signer import Signer
from freezer.release.signing import signed_copy
from freezer.release.update.earlier import Earlier, find_earlier
from freezer.release.update.writer import Update, require_updatable, write_update
from freezer.smoke.result import CaseResult
from freezer.verify.contents import check_contents
from freezer.workflows.project import platforms_for
from freezer.workflows.smoke import SmokeOptions, smoke


@dataclass(frozen=True)
class ReleaseOptions:
    out: Path
    part_size: int
    format: str | None = None  # default: zip for Windows, else tar.zst
    sign: str | None = None
    since: Path | None = None
    allow_untested: bool = False
    sign_only: str | None = None  # a platform

    def signs(self, manifest: Manifest) -> bool:
        return self.sign is not None and self.sign_only in (None, manifest.platform)

    def format_for(self, manifest: Manifest) -> str:
        return self.format or ("zip" if is_for_windows(manifest) else "tar.zst")


@dataclass(frozen=True)
class ReleasedBundle:
    name: str
    version: str
    platform: str
    archives: tuple[Archive, ...]
    unpack: tuple[str, ...]  # commands
    update: Update | None
    apply_update: tuple[str, ...]  # commands, as a person types them
    signed: tuple[str, ...]  # paths in the bundle
    untested: tuple[str, ...]  # the smoke cases that could not be run here
    emulator: str | None  # the one that ran the smoke cases
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class ReleaseResult:
    folder: Path
    bundles: tuple[ReleasedBundle, ...]
    files: tuple[ReleasedFile, ...]


@dataclass(frozen=True)
class _Checked:
    bundle: Path
    manifest: Manifest
    cases: tuple[CaseResult, ...]
    earlier: Earlier | None


def release(path: Path, options: ReleaseOptions, progress: Progress) -> ReleaseResult:
    _, host = platforms_for(None)
    signer = None if options.sign is None else Signer.parse(options.sign, for_windows=host.is_windows)
    if signer:
        signer.require_variables()
    manifests = {bundle.resolve(): read_manifest(bundle) for bundle in find_bundles(path)}
    out, apps = options.out.resolve(), [manifest.name for manifest in manifests.values()]
    if len({(plain_name(each.name).lower(), each.platform) for each in manifests.values()}) < len(manifests):
        raise UsageError(
            f"{path} holds several bundles of the same name and platform.", "Release each into a folder of its own."
        )
    if options.sign_only and not any(map(options.signs, manifests.values())):
        lacking = f"{path} holds no bundle for that platform" if signer else "there is no --sign command"
        raise UsageError(
            f"--sign-only {options.sign_only} would sign nothing, since {lacking}.",
            "Leave it out, or give it with --sign and the platform of a bundle.",
        )
    require_replaceable(out, apps, manifests)
    for manifest in manifests.values():
        refuse_links(manifest)
        if options.format_for(manifest) == "zip":
            refuse_names_unfit_for_zip(manifest)
    earlier = _find_earlier_versions(options.since, manifests) if options.since else {}
    checked = []
    for bundle, manifest in manifests.items():
        _require_intact(bundle, manifest, progress)
        checked.append(
            _Checked(bundle, manifest, _smoke(bundle, manifest.name, options, progress), earlier.get(bundle))
        )
    with _full_disk_explained(out), scratch_beside(out) as scratch:
        draft = scratch / "release"
        draft.mkdir()
        released = tuple(_release_one(each, signer, draft, scratch / "work", options, progress) for each in checked)
        with progress.step("Write the checksums") as step:
            files = write_sums(draft, step)
        require_replaceable(out, apps, manifests)  # minutes may have passed
        replace_folder(draft, out)
    return ReleaseResult(out, released, files)


def _find_earlier_versions(old: Path, manifests: Mapping[Path, Manifest]) -> dict[Path, Earlier]:
    found = {bundle: earlier for bundle, new in manifests.items() if (earlier := find_earlier(old, new))}
    if not found:
        names = " or ".join(f"{each.name} for {each.platform}" for each in manifests.values())
        raise UsageError(f"{old} holds no version of {names}.", "Give --since an earlier release folder or bundle.")
    for earlier in found.values():
        require_updatable(earlier.manifest)
    return found


def _require_intact(bundle: Path, manifest: Manifest, progress: Progress) -> None:
    if problems := check_contents(bundle, manifest, progress).problems:
        more = f", and {len(problems) - 1:,} more" * (len(problems) > 1)
        raise Refused(
            f"{manifest.name} does not match its manifest: {problems[0].path} ({problems[0].kind}){more}.",
            "See each problem with `freezer verify`, then remove what was added or build the bundle again.",
        )


def _smoke(bundle: Path, title: str, options: ReleaseOptions, progress: Progress) -> tuple[CaseResult, ...]:
    cases = smoke(bundle, SmokeOptions(bisect=False), progress).cases
    for case in cases:
        if case.outcome == "untested" and not options.allow_untested:
            raise Refused(
                f"{title} is not released, since it cannot be tested here. {case.cause}",
                f"{case.fix}\nOr add --allow-untested to release it anyway; the release then says so.",
            )
        if case.outcome not in ("passed", "untested"):
            raise Refused(
                f"{title} is not released, since its smoke case {case.name!r} {case.outcome}: {case.cause}",
                case.fix or "`freezer smoke` shows the whole report.",
                details=case.stderr,
            )
    return cases


@contextmanager
def _full_disk_explained(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise FreezerError(
            f"{error.strerror}: the release cannot be written to {out}.",
            "Free some space, or give --out a folder on a larger disk.",
        ) from error


def _release_one(
    checked: _Checked, signer: Signer | None, draft: Path, scratch: Path, options: ReleaseOptions, progress: Progress
) -> ReleasedBundle:
    """Signing comes first, so that archives, hashes and the update all describe the signed files."""
    bundle, manifest, update = checked.bundle, checked.manifest, None
    signed: tuple[str, ...] = ()
    scratch.mkdir()
    if signer and options.signs(manifest):
        bundle, signed = signed_copy(bundle, manifest, signer, scratch / "signed", progress)
        manifest = read_manifest(bundle)
        _smoke(bundle, f"The signed {manifest.name}", options, progress)
    archives = _write_archives(checked.bundle, bundle, manifest, draft, options, progress)
    if checked.earlier:
        with progress.step(f"Make the update from {manifest.name} {checked.earlier.manifest.version}") as step:
            update = write_update(checked.earlier, bundle, manifest, draft, options.part_size, scratch, step)
    untested = tuple(case.name for case in checked.cases if case.outcome == "untested")
    with progress.step(f"List the contents and licences of {manifest.name}"):
        items = inventory(bundle, manifest)
        for suffix, text in (
            (".cdx.json", sbom_text(manifest, items, untested)),
            ("-licenses.txt", licenses_text(manifest, items)),
            ("-README.txt", instructions(manifest, archives, update, untested)),
        ):
            (draft / f"{file_stem(manifest)}{suffix}").write_bytes(text.encode(errors="backslashreplace"))
    remove(scratch)
    return ReleasedBundle(
        manifest.name,
        manifest.version,
        manifest.platform,
        archives,
        unpack=tuple(unpack_commands(manifest, archives)),
        update=update,
        apply_update=tuple(update_commands(manifest, update)) if update else (),
        signed=signed,
        untested=untested,
        emulator=next((case.emulator for case in checked.cases if case.emulator), None),
        warnings=(*_warnings(checked, untested, options), *license_warnings(items)),
    )


def _write_archives(
    built: Path, bundle: Path, manifest: Manifest, draft: Path, options: ReleaseOptions, progress: Progress
) -> tuple[Archive, ...]:
    """`bundle` is `built`, or its signed copy."""
    archiver = Archiver(draft, options.format_for(manifest), options.part_size)
    program, data = program_and_data(bundle, manifest)
    archives = []
    for holds, stem, top, tree in (
        ("program", file_stem(manifest), manifest.name, program),
        ("data", f"{plain_name(manifest.name)}-data", manifest.name, data),
        ("symbols", f"{file_stem(manifest)}-symbols", f".symbols/{manifest.name}", debug_symbols(built)),
    ):
        if tree:
            with progress.step(f"Archive the {holds} of {manifest.name} for {manifest.platform}") as step:
                archives.append(archiver.write(holds, stem, below(top, tree), step, named_by_hash=holds == "data"))
    return tuple(archives)


def _warnings(checked: _Checked, untested: tuple[str, ...], options: ReleaseOptions) -> Iterator[str]:
    manifest, earlier = checked.manifest, checked.earlier
    if untested:
        yield f"{manifest.name} for {manifest.platform} is released untested. Not run: {', '.join(untested)}."
    if options.since and not earlier:
        yield f"{options.since} holds no {manifest.name} for {manifest.platform}, so that has no update."
    if earlier and earlier.manifest.version == manifest.version:
        yield f"The update leads from version {manifest.version} to the same number. Raise [app] version."
    if earlier and earlier.bundle and options.signs(manifest):
        yield (
            f"The update applies only to {earlier.bundle} exactly as it is. If your users have a signed release of "
            "it, give --since that release's folder."
        )
