"""Choosing the conda packages of each platform, with rattler."""

import asyncio
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import rattler
from rattler import RepoDataRecord
from rattler.exceptions import GatewayError, InvalidMatchSpecError, SolverError

from freezer.base.errors import UsageError
from freezer.lock.conda import (
    CondaPin,
    CondaRequest,
    Pins,
    binutils_for,
    compiler_for,
    exported_version,
    library_packages,
    spec_name,
)
from freezer.lock.conda.channel import Connection
from freezer.lock.conda.condarc import CHANNEL, is_conda_forge
from freezer.target import PLATFORMS, Platform

# Newer compilers default to C23, which many source packages do not compile with.
_COMPILER_VERSIONS = "<15"
_ANY_GLIBC, _ANY_CUDA = "2.99", "99"
_SUBDIR = r"/(noarch|(linux|osx|win)-\w+)$"


def solve_platforms(
    request: CondaRequest, kept: Mapping[Platform, Pins], host: Platform, *, offline: bool, warn: Callable[[str], None]
) -> dict[Platform, Pins]:
    """Only this machine's platform must be solvable. What another one lacks is reported when a build needs it."""
    request = replace(request, specs=tuple(map(_checked, request.specs)))
    connection = Connection.of_user(offline=offline)
    source = rattler.SourceConfig(cache_action="force-cache-only" if connection.offline else "cache-or-fetch")
    gateway = rattler.Gateway(connection.cache / "repodata", source, client=connection.client)

    async def solve(platform: Platform) -> Pins:
        solver = _Solver(gateway, connection.url, platform, request.glibc)
        try:
            records = await solver.solve_all(request, kept[platform], needs_specs=platform == host)
        except GatewayError as error:
            failure = connection.explain(error, f"Locking Python {request.python} for {platform.name}")
            if platform == host:
                raise failure from None
            warn(failure.cause)
            return {}
        except SolverError as error:
            if platform == host:
                raise _unsolvable(request, platform, error) from None
            return {}
        names = {record.name.normalized for record in records}
        return {record.name.normalized: _pin(record, names) for record in records}

    async def solve_each() -> dict[Platform, Pins]:
        # This machine's comes first, so that a network that is down is reported once.
        here = await solve(host)
        others = [platform for platform in kept if platform != host]
        return {host: here} | dict(zip(others, await asyncio.gather(*map(solve, others)), strict=True))

    return asyncio.run(solve_each())


@dataclass(frozen=True)
class _Solver:
    gateway: rattler.Gateway
    channel: str
    platform: Platform
    glibc: str

    async def solve_all(self, request: CondaRequest, kept: Pins, *, needs_specs: bool) -> list[RepoDataRecord]:
        # The second spec rules out PyPy and the free-threaded builds, which take other wheels.
        minor = request.python.split(".")[:2]
        base = [f"python {request.python}.*", f"python_abi * *_cp{''.join(minor)}"]
        base += [name for name in self.platform.system.conda_interpreter if name not in ("python", "libpython")]
        optional = self._optional_specs()
        known = await self._records([*kept, *map(spec_name, [*optional, *request.specs])])
        hashes = {pin.sha256 for pin in kept.values()}
        old = [record for record in known if record.sha256 and record.sha256.hex() in hashes]
        offered = {record.name.normalized for record in known}
        optional = [spec for spec in optional if spec_name(spec) in offered]

        asked = [spec for spec in request.specs if not exported_version(spec)]
        exported = [spec for spec in request.specs if exported_version(spec) and spec_name(spec) in offered]
        # A package that needs a newer glibc is better than none: the build then reports the floor and its cause.
        for solver in (self, replace(self, glibc=_ANY_GLIBC)):
            with suppress(SolverError):
                required = await solver._with_exported([*base, *asked], exported, known)
                return await solver._solve_with(required, optional, old)
        if needs_specs:
            return await replace(self, glibc=_ANY_GLIBC)._solve([*base, *asked], old)
        return await self._solve_with(base, [*asked, *optional], old)

    async def _with_exported(self, specs: list[str], exported: list[str], known: list[RepoDataRecord]) -> list[str]:
        """Each exported package as closely as it fits: its build, its version, its minor version, or any version."""
        records: dict[str, list[RepoDataRecord]] = {}
        for record in known:
            records.setdefault(record.name.normalized, []).append(record)
        names = [spec_name(spec) for spec in exported]
        # What the app imports counts for more than the system libraries, whose old versions would rule it out.
        for_python = [spec for spec in exported if spec.rpartition("=")[2].startswith("py")]
        rounds = []
        for group in (for_python, [spec for spec in exported if spec not in for_python]):
            versions = {spec_name(spec): exported_version(spec) or "" for spec in group}
            rounds.append([f"{name} =={version}" for name, version in versions.items()])
            rounds.append([f"{name} {'.'.join(version.split('.')[:2])}.*" for name, version in versions.items()])

        def offered(wishes: list[str]) -> list[str]:
            return [wish for wish in wishes if any(map(rattler.MatchSpec(wish).matches, records[spec_name(wish)]))]

        # Each round adds to the one before. Any glibc will do for a name, so that none is lost for needing a newer one.
        specs = await replace(self, glibc=_ANY_GLIBC)._fitting(specs, names, [])
        for wishes in (*rounds, exported):
            specs = await self._fitting(specs, offered(wishes), [])
        return specs

    async def _fitting(self, specs: list[str], wishes: list[str], old: list[RepoDataRecord]) -> list[str]:
        """The specs, and as many of the wishes as can be solved with them."""
        pending = [wishes] if wishes else []
        while pending:
            batch = pending.pop()
            try:
                await self._solve([*specs, *batch], old)
                specs = [*specs, *batch]
            except SolverError:
                if middle := len(batch) // 2:
                    pending += [batch[middle:], batch[:middle]]
        return specs

    def _optional_specs(self) -> list[str]:
        if not self.platform.system.has_glibc:
            return []
        foreign = [platform for platform in PLATFORMS.values() if platform.system is not self.platform.system]
        return [
            "libpython",
            f"sysroot_{self.platform.conda_subdir} <={self.glibc}",
            *(binutils_for(platform) for platform in PLATFORMS.values() if platform not in foreign),
            f"{compiler_for(self.platform)} {_COMPILER_VERSIONS}",
            *map(compiler_for, foreign),
            "ccache",
            *sorted(set(library_packages().values())),
        ]

    async def _solve_with(
        self, required: list[str], optional: list[str], old: list[RepoDataRecord]
    ) -> list[RepoDataRecord]:
        """As many of the optional specs as fit, none of which may change the version of a required one."""
        solution = await self._solve(required, old)
        names = set(map(spec_name, required))
        versions = {record.name.normalized: record.version for record in solution}
        specs = [*required, *(f"{name} =={versions[name]}" for name in sorted(names & versions.keys()))]
        if "libpython" in optional:  # only recent builds keep it apart, and any other version would clash
            optional = [f"libpython =={versions['python']}" if spec == "libpython" else spec for spec in optional]
        with suppress(SolverError):
            return await self._solve([*specs, *optional], old)
        return await self._solve(await self._fitting(specs, optional, old), old)

    async def _solve(self, specs: Sequence[str], preferred: list[RepoDataRecord]) -> list[RepoDataRecord]:
        system = self.platform.system.conda_virtual_packages(self.glibc)
        if any(re.search("cuda|gpu", spec) for spec in specs):  # the customer's driver counts, not this machine's
            system = {**system, "__cuda": _ANY_CUDA}
        virtual = [
            rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
            for name, version in system.items()
        ]
        lenient = list(map(rattler.MatchSpec, specs))  # from plain text, rattler refuses name=version=build
        return await rattler.solve(
            [self.channel], lenient, self.gateway, self._subdirs, locked_packages=preferred, virtual_packages=virtual
        )

    async def _records(self, names: list[str]) -> list[RepoDataRecord]:
        found = await self.gateway.query([self.channel], self._subdirs, names, recursive=False) if names else []
        return [record for records in found for record in records]

    @property
    def _subdirs(self) -> list[rattler.Subdir]:
        return [rattler.Subdir(self.platform.conda_subdir), rattler.Subdir("noarch")]


def _checked(spec: str) -> str:
    """Without its channel, which a mirror would not match."""
    channel, _, rest = spec.rpartition("::")
    try:
        is_foreign = "://" in rest or rattler.MatchSpec(rest).channel is not None
    except InvalidMatchSpecError as error:
        raise UsageError(
            f"{spec!r} is not a conda package: {error}.", 'Write a name and perhaps a version, as in "ffmpeg >=7".'
        ) from None
    if is_foreign or (channel and not is_conda_forge(re.sub(_SUBDIR, "", channel))):
        raise UsageError(
            f"The conda package {spec_name(spec)!r} names another channel, and freezer uses only {CHANNEL}.",
            f"Remove the channel to take {CHANNEL}'s build, or install the package with pip.",
        )
    return rest


def _unsolvable(request: CondaRequest, platform: Platform, error: Exception) -> UsageError:
    asked = ", ".join([f"Python {request.python}", *request.specs])
    reason = " ".join(str(error).translate(dict.fromkeys(range(0x2500, 0x2580))).split())
    reason = reason.removeprefix("Cannot solve the request because of: ")[:500].rstrip(". ")
    return UsageError(
        f"{CHANNEL} cannot supply {asked} for {platform.name}: {reason}.",
        'Correct or loosen the names and versions. For a Python that only this machine has, set interpreter = "host".',
        details=str(error),
    )


def _pin(record: RepoDataRecord, solved: set[str]) -> CondaPin:
    if not record.sha256:
        raise UsageError(f"The channel lists {record.file_name} without a SHA-256 hash.", "Use another mirror.")
    return CondaPin(
        version=str(record.version),
        build=str(record.build),
        noarch=record.subdir == "noarch",
        archive="conda" if record.file_name.endswith(".conda") else "tar.bz2",
        size=record.size or 0,
        sha256=record.sha256.hex(),
        depends=tuple(sorted(solved.intersection(map(spec_name, record.depends)))),
    )
