"""Reaching conda-forge as the user's conda, mamba or pixi does, and putting rattler's failures into words."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs
import rattler
import yaml

from freezer.base.errors import BuildError, UsageError
from freezer.base.process import says_disk_is_full
from freezer.base.text import read_text, without_credentials

CHANNEL = "conda-forge"
_STALL_SECONDS = 600


@dataclass(frozen=True)
class Connection:
    url: str  # of the channel
    client: rattler.Client
    cache: Path  # rattler's own, which pixi shares
    offline: bool

    @classmethod
    def of_user(cls, *, offline: bool) -> "Connection":
        settings = _conda_settings()
        try:
            config = rattler.Config.load_from_default_locations("pixi")
            for scheme, proxy in _table(settings, "proxy_servers").items():
                if scheme in ("http", "https"):
                    config.set(f"proxy-config.{scheme}", str(proxy))
            if settings.get("ssl_verify") is False:
                config.set("tls-no-verify", "true")
            client = rattler.Client.from_config(config, timeout=_STALL_SECONDS)
        except Exception as error:  # rattler's errors have no common base
            raise UsageError(
                f"The settings for conda-forge cannot be used: {_summary(error)}.",
                "Correct .condarc, or pixi's or rattler's config.toml.",
            ) from None
        if offline:
            client = rattler.Client([rattler.networking.AddHeadersMiddleware(_refuse)])
        cache = os.environ.get("RATTLER_CACHE_DIR") or platformdirs.user_cache_path("rattler", False) / "cache"
        return cls(_channel_url(settings), client, Path(cache).absolute(), offline)

    def explain(self, error: Exception, doing: str) -> BuildError:
        """rattler raises one class for all that can go wrong in a download, so only its text tells the cause."""
        text = _without_secrets(str(error))
        if says_disk_is_full(text):
            cause = "the disk is full"
            fix = "Free some space, or move RATTLER_CACHE_DIR and FREEZER_CACHE_DIR to a larger disk."
        elif re.search(r"hash mismatch|hash.* does not match", text, re.I):
            file = re.search(r"[\w.+-]+\.(conda|tar\.bz2)\b", text)
            cause = f"{file[0] if file else 'a file'} does not have the hash that the lock records"
            fix = "Check the mirror that served it; if you trust the new file, run `freezer lock --upgrade`."
        elif re.search(r"Permission denied|Read-only file system|Not a directory", text):
            cause, fix = _summary(error), f"Make {self.cache} writable, or set RATTLER_CACHE_DIR to another folder."
        elif self.offline:
            cause, fix = "--offline was given, and the cache lacks a part of it", "Run once without --offline."
        elif "certificate" in text:
            cause = "the server's certificate is not trusted"
            fix = "Add your network's certificate to the system's, or on Linux name its file in SSL_CERT_FILE."
        else:
            cause = f"{_without_secrets(self.url)} did not deliver ({_summary(error)})"
            fix = (
                "Check the connection, and the mirror and proxy in .condarc. "
                'To build without conda-forge, set [environment] interpreter = "host".'
            )
        return BuildError(f"{doing} failed: {cause}.", fix, details=text)


def is_conda_forge(channel: str) -> bool:
    """By its name, or by the address of a mirror."""
    return channel.rstrip("/").rpartition("/")[2] == CHANNEL


def _refuse(host: str, path: str) -> None:
    raise OSError("--offline was given")


def _conda_settings() -> dict[str, Any]:
    """Later files win, as in conda."""
    home = Path(os.path.expanduser("~"))
    files = [Path("/etc/conda/.condarc"), Path("/etc/conda/condarc"), home / ".config/conda/.condarc"]
    files += [home / ".conda/.condarc", home / ".condarc", home / ".mambarc"]
    files += [Path(os.environ[name]) for name in ("CONDARC", "MAMBARC") if os.environ.get(name)]
    settings: dict[str, Any] = {}
    for file in filter(os.path.isfile, files):
        try:
            settings |= yaml.safe_load(os.path.expandvars(read_text(file))) or {}
        except (yaml.YAMLError, TypeError, ValueError):
            raise UsageError(f"{file} is not a valid conda settings file.", "Correct its YAML.") from None
    return settings


def _table(settings: dict[str, Any], key: str) -> dict[str, Any]:
    return found if isinstance(found := settings.get(key), dict) else {}


def _channel_url(settings: dict[str, Any]) -> str:
    alias = os.environ.get("CONDA_CHANNEL_ALIAS") or os.environ.get("MAMBA_CHANNEL_ALIAS")
    if not alias:
        listed = [str(channel) for channel in settings.get("channels") or () if is_conda_forge(str(channel))]
        for url in (*_table(settings, "mirrored_channels").get(CHANNEL, ()), *listed):
            if "://" in url:
                return str(url).rstrip("/")
        alias = _table(settings, "custom_channels").get(CHANNEL) or settings.get("channel_alias")
    return f"{str(alias).rstrip('/')}/{CHANNEL}" if alias else rattler.Channel(CHANNEL).base_url.rstrip("/")


def _without_secrets(text: str) -> str:
    return re.sub(r"/t/[\w-]+/", "/", without_credentials(text))


def _summary(error: Exception) -> str:
    return " ".join(_without_secrets(str(error)).replace("Caused by:", ":").split())[:400].rstrip(".")
