"""Finding a recipe's lock, and making it fresh."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from freezer.base.errors import UsageError
from freezer.base.progress import Progress
from freezer.lock.lockfile import FORMAT, Lock, LockedPackage, read_lock, write_lock
from freezer.lock.models import lock_models
from freezer.lock.request import Request, request_for
from freezer.lock.staleness import why_stale
from freezer.lock.tags import minor
from freezer.lock.variants import following, versions_digest
from freezer.recipe import Recipe, load_recipe
from freezer.target import Platform

Upgrade = bool | tuple[str, ...]
_CHANGES_NAMED = 8
_TO_UPGRADE = 'set interpreter = "locked" under [environment] and run `freezer lock`'


def lock_path(recipe: Recipe) -> Path:
    return recipe.path.with_suffix(f".{recipe.variant}.lock" if recipe.variant else ".lock")


def stored_lock(recipe: Recipe) -> Lock | None:
    return read_lock(lock_path(recipe)) if lock_path(recipe).exists() else None


def ensure_lock(
    recipe: Recipe,
    platform: Platform,
    host: Platform,
    *,
    locked: bool,
    offline: bool,
    progress: Progress,
    upgrade: Upgrade = False,
    renew: bool = False,
) -> Lock:
    """The recipe's lock, written first if it is missing, stale, or does not cover `platform`.

    With `renew`, also if it has an older format.
    """
    path = lock_path(recipe)
    if locked and recipe.environment.use:
        raise UsageError(
            "--locked cannot check the existing environment that [environment] use names.",
            "Replace `use` with `requirements`, or leave out --locked.",
        )
    old = kept = stored_lock(recipe)
    if locked and old is None:
        raise UsageError(f"--locked was given, but {path} does not exist.", "Run `freezer lock` and commit the file.")
    if not isinstance(upgrade, bool):
        upgrade = tuple(sorted({*upgrade, *map(canonicalize_name, upgrade)}))  # conda's names stay as they are
    follows, asked = "", bool(upgrade)
    if recipe.variant:
        plain_recipe = load_recipe(recipe.path, platform.system)
        plain = ensure_lock(plain_recipe, platform, host, locked=locked, offline=offline, progress=progress)
        kept, follows = following(plain, None if upgrade is True else old), versions_digest(plain)
        shared = names_in([plain])  # these move with the plain lock
        upgrade = (
            ()
            if isinstance(upgrade, bool)
            else tuple(name for name in upgrade if canonicalize_name(name) not in shared)
        )
    request = request_for(recipe, platform, host, kept, upgrading=upgrade is True, offline=offline, progress=progress)
    request = replace(request, inputs=replace(request.inputs, follows=follows))
    reasons = why_stale(old, request) if old else []
    _check_interpreter(request, progress)
    if old and not (reasons or asked or (renew and old.format < FORMAT and not offline)):
        if old.format < FORMAT and old.packages:
            progress.warn(
                f"{path.name} accepts several files of each version, so a mirror may change the bundle. "
                "Run `freezer lock` to name one; the versions stay."
            )
        _warn_about(old, platform, progress, with_newer=renew or platform != host)
        return old
    if locked:
        more = f", and {len(reasons) - _CHANGES_NAMED} more" if len(reasons) > _CHANGES_NAMED else ""
        option = f" --platform {platform.name}" if platform != host else ""
        raise UsageError(
            f"{path} is out of date: {'; '.join(reasons[:_CHANGES_NAMED])}{more}.",
            f"Run `freezer lock{option}` and commit the result.",
        )
    with progress.step(f"Lock the variant {recipe.variant}" if recipe.variant else "Lock the requirements") as step:
        for note in request.requirements.conda.notes if request.requirements.conda else ():
            progress.warn(note)
        new = _solved(request, _without(kept, upgrade) if kept else Lock(request.short_python), upgrade, progress)
        if new != old:
            write_lock(new, path)
        count = len(new.packages_on(platform))
        step.note(f"{count} package{'s' * (count != 1)} in {path.name}")
    _warn_about(new, platform, progress, with_newer=True)
    return new


def trial_lock(
    recipe: Recipe, base: Lock, platform: Platform, host: Platform, *, offline: bool, progress: Progress
) -> Lock:
    """The lock of a recipe that was edited in memory. It keeps the pins of `base`, and nothing is written."""
    request = request_for(recipe, platform, host, base, upgrading=False, offline=offline, progress=progress)
    request = replace(request, inputs=replace(request.inputs, follows=base.inputs.follows))
    return _solved(request, base, False, progress) if why_stale(base, request) else base


def _solved(request: Request, kept: Lock, upgrade: Upgrade, progress: Progress) -> Lock:
    from freezer.lock.solving.solve import solve

    new = solve(request, kept, upgrade, progress)
    models = lock_models(request.recipe, new, kept.models, offline=request.uv.offline, progress=progress)
    return replace(new, models=models)


def _warn_about(lock: Lock, platform: Platform, progress: Progress, *, with_newer: bool) -> None:
    packages = lock.packages_on(platform)
    if newer := [package for package in packages if package.glibc]:
        floor = max((package.glibc for package in newer), key=minor)
        names = ", ".join(f"{package.name} {package.version} (glibc {package.glibc})" for package in newer)
        progress.warn(
            f"The bundle will need glibc {floor}, because these have no wheel for an older Linux: {names}. "
            "To support older systems, require an earlier version."
        )
    if with_newer and (held := [package for package in packages if package.held_back]):
        names = ", ".join(f"{package.name} {package.version} ({package.held_back})" for package in held)
        example = f"{held[0].name}>={held[0].held_back.split()[0]}"
        progress.warn(
            f"So that the app runs on an older Linux, the lock has older versions than pip may install: {names}. "
            f'To take a newer one, require it, as in "{example}".'
        )


def _check_interpreter(request: Request, progress: Progress) -> None:
    settings, name = request.recipe.environment, lock_path(request.recipe).name
    if request.conda:
        return
    platform = request.platform
    if platform != request.host:
        raise UsageError(
            f"A bundle for {platform.name} cannot be made from this machine's own Python.",
            "Replace [environment] use with `requirements`." if settings.use else f"To lock one, {_TO_UPGRADE}.",
        )
    if not settings.use and not settings.interpreter:
        progress.warn(
            f"{name} pins no interpreter, so the bundle takes Python and its libraries from this machine and may not "
            f'run on an older one. To upgrade the lock, {_TO_UPGRADE}; interpreter = "host" keeps it as it is.'
        )


def names_in(locks: Iterable[Lock]) -> set[str]:
    """All that an upgrade can name."""
    names: list[str] = []
    for lock in locks:
        names += [pin.name for pin in (*lock.packages, *lock.tools)] + [model.hub for model in lock.models]
        names += [name for pins in lock.conda.packages.values() for name in pins] if lock.conda else []
        builders = [*lock.build_constraints, *(line for pin in lock.packages for line in pin.build_constraints)]
        names += [line.partition("==")[0] for line in builders]
    return set(map(canonicalize_name, names))


def _without(lock: Lock, upgrade: Upgrade) -> Lock:
    """The part of a lock that an upgrade leaves alone."""
    if isinstance(upgrade, bool):
        return replace(lock, packages=(), tools=(), models=(), build_constraints=()) if upgrade else lock
    names: Collection[str] = upgrade

    def lines(constraints: Iterable[str]) -> tuple[str, ...]:
        return tuple(line for line in constraints if line.partition("==")[0] not in names)

    def pins(packages: Iterable[LockedPackage]) -> tuple[LockedPackage, ...]:
        staying = (pin for pin in packages if pin.name not in names)
        return tuple(replace(pin, build_constraints=lines(pin.build_constraints)) for pin in staying)

    return replace(
        lock,
        packages=pins(lock.packages),
        tools=pins(lock.tools),
        models=tuple(model for model in lock.models if canonicalize_name(model.hub) not in names),
        build_constraints=lines(lock.build_constraints),
    )


def lock_changes(old: Lock | None, new: Lock, platform: Platform) -> tuple[str, ...]:
    """One line for each thing that differs, such as "numpy 2.4.5 -> 2.4.6"."""
    before, after = _versions(old, platform) if old else {}, _versions(new, platform)
    hashes = {pin.name: set(pin.hashes) for pin in old.packages_on(platform)} if old else {}
    replaced = {pin.name for pin in new.packages_on(platform) if not hashes.get(pin.name, set()) >= set(pin.hashes)}
    changes = []
    for name in sorted(before.keys() | after.keys()):
        if name not in before:
            changes.append(f"added {name} {after[name]}")
        elif name not in after:
            changes.append(f"removed {name} {before[name]}")
        elif before[name] != after[name]:
            changes.append(f"{name} {before[name]} -> {after[name]}")
        elif name in replaced:
            changes.append(f"{name} {after[name]}: another file")
    return tuple(changes)


def _versions(lock: Lock, platform: Platform) -> dict[str, str]:
    found: dict[str, set[str]] = {"Python": {lock.python}}
    for suffix, pins in (("", lock.packages), (" (tool)", lock.tools)):
        for pin in pins:
            exact = (pin.source.commit[:12] or pin.version or pin.source.path) if pin.source else pin.version
            found.setdefault(pin.name + suffix, set()).add(exact)
    built = {"the project": lock.build_constraints} | {pin.name: pin.build_constraints for pin in lock.packages}
    for subject, lines in built.items():
        for name, _, version in (line.split()[0].partition("==") for line in lines):
            found.setdefault(f"{name} (builds {subject})", set()).add(version)
    if lock.conda:
        versions = lock.conda.versions(platform)
        found["Python"] = {f"{versions.get('python', lock.python)} (conda-forge)"}
        found |= {f"{name} (conda-forge)": {versions[name]} for name in lock.conda.requested if name in versions}
    for model in lock.models:
        found.setdefault(model.hub, set()).add(model.commit[:12])
    return {name: ", ".join(sorted(versions)) for name, versions in found.items()}
