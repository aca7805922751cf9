"""Where packages come from: pip's settings, which uv does not read by itself."""

import configparser
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote, urlsplit

from freezer.base.errors import UsageError
from freezer.base.text import read_text, without_credentials
from freezer.target.host import host_system

VARIABLE = re.compile(r"\$\{([A-Z0-9_]+)\}")
_QUERY = re.compile(r"""(https?://[^\s?#`'"<>]*)\?[^\s#`'"<>)]*""")
_PASSWORD = re.compile(r"(://[^/\s:@]*):[^/\s]*@")
_SHORTEST_SECRET = 6  # a shorter value would be found inside ordinary words
_TORCH_INDEX = "https://download.pytorch.org/whl/{variant}"
_ANY_VARIANT = "any-variant"
_PUBLIC_INDEX = re.compile(r"https://([^/]*@)?pypi\.(python\.)?org/")
_AS_VARIABLES = {
    "cert": ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"),
    "client-cert": ("SSL_CLIENT_CERT",),
    "proxy": ("HTTP_PROXY", "HTTPS_PROXY"),
}


@dataclass(frozen=True)
class Index:
    """One that a project declares."""

    url: str
    name: str = ""  # by which uv finds its credentials
    flat: bool = False
    default: bool = False
    ignored_codes: tuple[int, ...] = ()  # statuses by which it says that it lacks a package
    authenticate: str = ""

    def as_table(self) -> dict[str, object]:
        table = {
            "name": self.name,
            "url": self.url,
            "format": self.flat and "flat",
            "default": self.default,
            "ignore-error-codes": self.ignored_codes,
            "authenticate": self.authenticate,
        }
        return {key: value for key, value in table.items() if value}


@dataclass(frozen=True)
class OwnSources:
    """The project's own. A package that one of them offers is never taken from anywhere else."""

    indexes: tuple[str, ...] = ()  # searched before all others, in this order
    links: tuple[str, ...] = ()
    linked_names: frozenset[str] = frozenset()  # the packages that `links` hold
    declared: tuple[Index, ...] = ()  # as the project's settings have them

    def __bool__(self) -> bool:
        return bool(self.indexes or self.links or self.declared)


@dataclass(frozen=True)
class Sources:
    index: str = ""  # empty: uv's default
    extra_indexes: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    no_index: bool = False
    own: OwnSources = OwnSources()
    constraint_files: tuple[str, ...] = ()
    remote_files: tuple[str, ...] = ()  # -r and -c lines with a URL
    trusted_hosts: tuple[str, ...] = ()
    prefer_binary: bool = False
    flags: tuple[str, ...] = ()  # further arguments for uv
    variables: dict[str, str] = field(default_factory=dict)

    @property
    def strategy(self) -> str:
        """With no source of the project's own it is pip's: the best version wins, whichever index has it."""
        return "first-index" if self.own else "unsafe-best-match"

    def with_links(self, links: Iterable[str]) -> "Sources":
        return replace(self, find_links=(*self.find_links, *links))

    def with_variables(self, variables: Mapping[str, str]) -> "Sources":
        return replace(self, variables={**self.variables, **variables})

    def without_mirrors(self) -> "Sources":
        return replace(self, extra_indexes=(), find_links=())

    def with_option(self, option: str, value: str, folder: Path) -> "Sources":
        """These sources, changed by one of pip's options; a relative path starts at `folder`."""
        if option == "index-url":
            return replace(self, index=as_url(value, folder))
        if option == "extra-index-url":
            return replace(self, extra_indexes=(*self.extra_indexes, *_if_present(as_url(value, folder))))
        if option == "find-links":
            return replace(self, find_links=(*self.find_links, *_if_present(as_url(value, folder))))
        if option == "no-index":
            return replace(self, no_index=True)
        if option == "trusted-host":
            return replace(self, trusted_hosts=(*self.trusted_hosts, value))
        if option == "pre":
            return replace(self, flags=(*self.flags, "--prerelease=allow"))
        if option in ("no-binary", "only-binary"):
            return replace(self, flags=(*self.flags, *(f"--{option}={name}" for name in value.split(","))))
        if option == "config-settings":
            return replace(self, flags=(*self.flags, f"--config-settings-package={value}"))
        if option in ("requirement", "constraint"):
            return replace(self, remote_files=(*self.remote_files, f"--{option} {value}"))
        return replace(self, prefer_binary=True) if option == "prefer-binary" else self

    def mirrored_pages(self, names: Iterable[str]) -> list[str]:
        """The pages that local extra indexes have for these packages.

        uv takes a version's files from the first index that has any, which may have no wheel that fits, or only a pure
        fallback. pip compares all, and so does uv for pages that are given as links.
        """
        mirrors = [url.rstrip("/") for url in self.extra_indexes if not self.no_index]
        pages = (f"{mirror}/{name}/index.html" for name in sorted(filter(None, set(names))) for mirror in mirrors)
        return [page for page in pages if (path := local_path(page)) and path.is_file()]

    def as_lines(self) -> list[str]:
        """The head of a requirements file, which keeps credentials off command lines."""
        lines = [f"--find-links {url}" for url in dict.fromkeys((*self.own.links, *self.find_links))]
        if self.no_index:
            return ["--no-index", *lines]
        if self.index:
            lines.append(f"--index-url {self.index}")
        return lines + [f"--extra-index-url {url}" for url in dict.fromkeys(self.extra_indexes)]

    def as_variables(self) -> dict[str, str]:
        """The same, for the commands of uv that take no such file."""
        links = (url.replace(",", "%2C") for url in (*self.own.links, *self.find_links))
        variables = {"UV_DEFAULT_INDEX": self.index, "UV_FIND_LINKS": ",".join(links)}
        variables["UV_EXTRA_INDEX_URL"] = " ".join(self.extra_indexes)
        return {name: value for name, value in variables.items() if value}


def torch_index(variant: str) -> str:
    return as_url((os.environ.get("FREEZER_TORCH_INDEX") or _TORCH_INDEX).replace("{variant}", variant), Path.cwd())


def is_pytorch(url: str) -> bool:
    """PyTorch's index also carries old copies of public packages, so it is nobody's own."""
    if url.startswith(_TORCH_INDEX.partition("/whl/")[0] + "/"):
        return True
    start, slot, end = torch_index(_ANY_VARIANT).rstrip("/").partition(_ANY_VARIANT)
    return bool(slot and re.fullmatch(rf"{re.escape(start)}(cpu|xpu|cu\d+|rocm[\d.]+){re.escape(end)}/?", url))


def is_public(url: str) -> bool:
    return bool(_PUBLIC_INDEX.match(f"{url}/"))


def expand_variables(text: str) -> str:
    return VARIABLE.sub(lambda found: os.environ.get(found[1], found[0]), text)


def redact(text: str, variables: Iterable[str] = ()) -> str:
    """Without the user, password and query of any URL, and with the names of `variables` in place of their values."""
    for name in variables:
        if len(value := os.environ.get(name, "")) >= _SHORTEST_SECRET:
            text = text.replace(value, f"${{{name}}}").replace(quote(value, safe=""), f"${{{name}}}")
    return _PASSWORD.sub(r"\1@", _QUERY.sub(r"\1", without_credentials(text)))


def as_url(location: str, folder: Path) -> str:
    if "://" in location or location.startswith("file:"):
        return location.replace(" ", "%20")
    return Path(os.path.abspath(folder / os.path.expanduser(location))).as_uri()


def local_path(url: str) -> Path | None:
    if not url.startswith("file:"):
        return None
    from urllib.request import url2pathname

    try:
        return Path(url2pathname(urlsplit(url).path))
    except ValueError as error:
        raise UsageError(f"{redact(url)} is not a URL: {error}.", "Correct it, or write a plain path.") from None


def _if_present(url: str) -> tuple[str, ...]:
    """pip passes over a folder that is not there, and uv would stop."""
    path = local_path(url)
    return (url,) if path is None or path.exists() else ()


def pip_sources() -> Sources:
    settings = _pip_settings()
    variables = {
        variable: os.path.expanduser(settings[option])
        for option, names in _AS_VARIABLES.items()
        for variable in names
        if settings.get(option)
    }
    if (timeout := settings.get("timeout") or settings.get("default-timeout", "")).isdigit():
        variables["UV_HTTP_TIMEOUT"] = os.environ.get("UV_HTTP_TIMEOUT", timeout)
    constraints = tuple(
        name if "://" in name else os.path.abspath(name) for name in settings.get("constraint", "").split()
    )
    sources = Sources(constraint_files=constraints, variables=variables)
    for option in ("index-url", "extra-index-url", "find-links", "trusted-host"):
        whole = settings.get(option, "")
        for value in [whole] if os.path.exists(whole) else whole.split():
            sources = sources.with_option(option, value, Path.cwd())
    return replace(sources, no_index=settings.get("no-index", "").lower() in ("1", "true", "yes", "on"))


def _pip_settings() -> dict[str, str]:
    """As pip ranks them: later files over earlier, [install] over [global], and PIP_* over all."""
    parser = configparser.RawConfigParser(strict=False)
    for path in _pip_files():
        if os.path.isfile(path):
            try:
                parser.read_string(read_text(path))
            except configparser.Error:
                raise UsageError(
                    f"pip's settings in {path} cannot be parsed.", "Correct the file; `pip config list` names the line."
                ) from None
    pairs = [pair for section in ("global", "install") if section in parser for pair in parser.items(section)]
    pairs += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_")]
    return {name.lower().replace("_", "-").removeprefix("--"): value.strip() for name, value in pairs if value}


def _pip_files() -> Iterator[Path]:
    import platformdirs

    chosen = os.environ.get("PIP_CONFIG_FILE", "")
    if chosen == os.devnull:
        return
    windows = host_system() == "windows"
    name = "pip.ini" if windows else "pip.conf"
    for folder in platformdirs.site_config_dir("pip", appauthor=False, multipath=True).split(os.pathsep):
        yield Path(folder, name)
    if not windows:
        yield Path("/etc", name)
    if not os.path.exists(chosen):
        yield Path(os.path.expanduser("~"), "pip" if windows else ".pip", name)
        yield platformdirs.user_config_path("pip", appauthor=False, roaming=True) / name
    yield Path(sys.prefix, name)
    if chosen:
        yield Path(chosen)
