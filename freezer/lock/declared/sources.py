"""Where a project's packages come from: its own sources first, and then this machine's."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from freezer.base.errors import BuildError, UsageError
from freezer.lock.declared import pylock
from freezer.lock.declared.indexes import Indexes, declared_indexes, declared_urls
from freezer.lock.declared.pyproject import is_pylock, is_script, lookup, pyproject_of, uv_settings, workspace_root
from freezer.lock.lockfile import LockedPackage, Source
from freezer.lock.requirements import ProjectFiles, Requirements
from freezer.lock.sources import (
    Index,
    OwnSources,
    Sources,
    as_url,
    expand_variables,
    is_public,
    is_pytorch,
    local_path,
    pip_sources,
    redact,
)
from freezer.lock.sources.listing import file_names, package_of, project_page
from freezer.lock.torch import FAMILY

_BUILD_SETTINGS = ("config-settings", "config-settings-package", "extra-build-variables", "extra-build-dependencies")


@dataclass(frozen=True)
class ProjectSources:
    ways: tuple[Sources, ...]  # to try in this order; each of them guards the project's own packages
    tied: Mapping[str, Sequence[Index]] = field(default_factory=dict)  # packages that come from one named index
    urls: tuple[str, ...] = ()  # as declared, with the credentials that the lock lacks
    build_settings: Mapping[str, Any] = field(default_factory=dict)  # uv's

    def settings_to_build(self, name: str, variables: Mapping[str, str]) -> dict[str, Any]:
        """As a setting, variables are part of uv's cache key: a wheel from other tools is not reused."""
        declared = lookup(self.build_settings, "extra-build-variables")
        own = (given for spelling, given in declared.items() if canonicalize_name(spelling) == name)
        return {**self.build_settings, "extra-build-variables": {name: {**variables, **next(own, {})}}}

    def ways_for(self, name: str) -> Iterator[Sources]:
        if name not in self.tied:
            yield from self.ways
        for index in self.tied.get(name, ()):
            own = self.ways[0].own
            first = replace(own, indexes=(), linked_names=frozenset(), declared=(index, *own.declared))
            if _can_go_first(index):
                first = replace(first, indexes=(index.url, *own.indexes))
            yield replace(self.ways[0].without_mirrors(), own=first, no_index=False)

    def line(self, package: LockedPackage, path: Path | None = None) -> str:
        """For uv to install exactly that. `path` is where a package from this machine lies."""
        hashes = "".join(f" --hash={digest}" for digest in package.hashes)
        if package.source is None:
            return f"{package.name}==={package.version}{hashes}"  # == would also take 2.9.1+cpu for 2.9.1
        return f"{package.name} @ {path.as_uri() if path else self._location(package.source)}{hashes}"

    def _location(self, source: Source) -> str:
        return pylock.location_of(replace(source, git=self._as_declared(source.git), url=self._as_declared(source.url)))

    def _as_declared(self, url: str) -> str:
        """The lock has no credentials, so they come from the requirement that names the same address."""
        address = redact(expand_variables(url))
        for declared in (expand_variables(one).removeprefix("git+").partition("#")[0] for one in self.urls if url):
            if redact(declared) == address:
                return declared
            if redact(declared).startswith(address) and (start := re.match(r"\w+://[^/]*@", declared)):
                return start[0] + re.sub(r"\w+://([^/]*@)?", "", address, count=1)
        return expand_variables(url)


def project_sources(requirements: Requirements, trees: Iterable[Path], *, offline: bool) -> ProjectSources:
    """`trees` are the path dependencies. A page of links is read here, and one that cannot be read is an error."""
    files, machine = requirements.project, pip_sources()
    sources, written = requirements.sources(machine), requirements.sources(Sources())
    if files and is_pylock(files.declaration):
        sources = sources.with_links(pylock.local_wheel_folders(files.declaration))
    declared = declared_indexes(files, trees)
    own = _own_sources(written, declared, machine, sources, offline)
    ways = tuple(_ways(sources, own, written, offline)) if own else (sources,)
    return ProjectSources(ways, declared.pinned, (*requirements.urls(), *declared_urls(files)), build_settings(files))


def build_settings(files: ProjectFiles | None) -> dict[str, Any]:
    """What the project tells uv about building packages from source."""
    if files is None or is_pylock(files.declaration) or files.declaration == files.lock:
        return {}
    path = files.declaration if is_script(files.declaration) else workspace_root(files.folder)
    return {key: value for key, value in uv_settings(path, pyproject_of(path)).items() if key in _BUILD_SETTINGS}


@dataclass(frozen=True)
class LocalFiles:
    """The project's sources that lie on this machine."""

    folders: tuple[Path, ...]
    only_here: frozenset[str]  # the packages that come from nowhere else

    @classmethod
    def of(cls, requirements: Requirements) -> "LocalFiles":
        files, written = requirements.project, requirements.sources(Sources())
        declared = declared_indexes(files)
        links = [*written.find_links, *declared.links]
        indexes = [*declared.searched, *(index for tied in declared.pinned.values() for index in tied)]
        urls = [*links, written.index, *written.extra_indexes, *(index.url for index in indexes)]
        urls += pylock.local_wheel_folders(files.declaration) if files and is_pylock(files.declaration) else ()
        listed = links if all((path := local_path(url)) and path.is_dir() for url in links) else []
        offered = {package_of(file) for url in listed for file in file_names(url, written, offline=True)}
        folders = tuple(filter(None, map(local_path, urls)))
        return cls(folders, frozenset(offered - {*declared.pinned, *FAMILY}))


def require_readable(requirements: Requirements, sources: Sources, *, offline: bool) -> None:
    """Before locking. Installing can do without, since hashes guard it."""
    danger = "so a public namesake could be locked in place of one of its packages"
    for option, value, folder in requirements.options:
        path = (
            local_path(as_url(expand_variables(value), folder)) if option in ("extra-index-url", "find-links") else None
        )
        if path and not path.exists():
            raise UsageError(f"The --{option} {path} does not exist, {danger}.", "Restore it, or remove that line.")
    remote = [url for url in sources.own.links if not (local_path(url) or is_pytorch(url))]
    if offline and remote:
        raise UsageError(f"{redact(remote[0])} cannot be read with --offline, {danger}.", "Lock without --offline.")


def _own_sources(written: Sources, declared: Indexes, machine: Sources, sources: Sources, offline: bool) -> OwnSources:
    def is_own(url: str) -> bool:
        is_main = redact(url).rstrip("/") == redact(machine.index).rstrip("/")
        return bool(url) and not (is_public(url) or is_pytorch(url) or is_main)

    def serves_public_packages(index: str) -> bool:
        with suppress(BuildError):  # uv will report it
            return bool(file_names(project_page(index, "pip"), sources, offline=offline))
        return False

    listed = [url for url in (*written.extra_indexes, written.index) if is_own(url)]
    if len(listed) > 1:  # one may be a mirror of the public index, and would hold the namesakes
        listed.sort(key=serves_public_packages)
    in_order = sorted(declared.searched, key=lambda index: index.default)
    indexes = [index.url for index in in_order if _can_go_first(index) and is_own(index.url)]
    links = [url for url in (*written.find_links, *declared.links) if not is_pytorch(url)]
    files = (file for url in links for file in file_names(url, sources, offline=offline, absent=()))
    return OwnSources(
        tuple(dict.fromkeys([*indexes, *listed])),
        (*links, *filter(is_pytorch, declared.links)),
        frozenset(filter(None, map(package_of, files))),
        tuple(declared.searched),
    )


def _can_go_first(index: Index) -> bool:
    """By its address alone. Others need the project's settings, or the user has given their name another address."""
    is_redirected = any(f"{index.name}=" in os.environ.get(name, "") for name in ("UV_INDEX", "UV_DEFAULT_INDEX"))
    return not (index.flat or index.ignored_codes or index.authenticate or (index.name and is_redirected))


def _ways(sources: Sources, own: OwnSources, written: Sources, offline: bool) -> Iterator[Sources]:
    """Now the first index that has a name decides, so an index with some old copies would hide the main one's."""
    extras = [url for url in sources.extra_indexes if url not in own.indexes]
    links = [url for url in sources.find_links if url not in own.links]
    pages = (project_page(url, name) for url in filter(is_pytorch, extras) for name in FAMILY)
    links += [page for page in pages if file_names(page, sources, offline=offline)]
    mirrors, index = [url for url in extras if not is_pytorch(url)], sources.index
    if any(one.default for one in own.declared):
        index = ""
    elif index in own.indexes and mirrors:
        index = mirrors.pop()
    first = replace(sources, own=own, index=index, extra_indexes=tuple(mirrors), find_links=tuple(links))
    yield first
    if (second := replace(first, extra_indexes=(), no_index=written.no_index)) != first:
        yield second
