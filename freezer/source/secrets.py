"""Keeps credentials out of a bundle, and says when a private file becomes readable there."""

import fnmatch
import functools
import os
import re
import stat
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeVar

from freezer.base.text import decode, is_secret_name, listed, without_credentials

_Source = TypeVar("_Source", str, Path)

SETTINGS_FILES = (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg")  # among data, only these are searched for tokens

_LISTED = 20
_TEXT_SIZES = range(20, 64_000)  # of the files whose contents are examined: a key is small
_TEMPLATES = (".example", ".sample", ".template", ".dist", ".py", ".pyi")
_NOT_TEXT = (".jpg", ".jpeg", ".png", ".webp", ".wav", ".flac", ".mp3", ".npy")  # a data set has too many to open
_NAMES = {
    "an environment file": (".env", ".env[._-]*", "*.env", ".envrc"),
    "a private key": ("id_rsa", "id_dsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk", "*.p12", "*.pfx"),
    "a credentials file": (
        *(".netrc", "_netrc", ".pypirc", ".git-credentials", ".pgpass", ".htpasswd", ".s3cfg", ".vault-token"),
        *("credentials", "credentials.json", "credentials.toml", "credentials.yaml", "credentials.yml"),
        *("secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml", "client_secret*.json", "kaggle.json"),
        *("application_default_credentials.json", "kubeconfig"),
    ),
}
_CREDENTIAL_PATHS = (
    ".docker/config.json",
    ".kube/config",
    "huggingface/token",
    ".huggingface/token",
    "huggingface/stored_tokens",
)
_BY_NAME = {kind: re.compile("|".join(map(fnmatch.translate, names))) for kind, names in _NAMES.items()}
_BY_CONTENT = {
    # The header of a key is followed by a line break, which JSON escapes, and then by the key.
    "a private key": re.compile(
        rb"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn])+[\w+/]"
        rb"|PuTTY-User-Key-File-\d:|AGE-SECRET-KEY-1[0-9A-Z]{58}|\A(?:\xef\xbb\xbf)?untrusted comment: .*secret key"
    ),
    "a credentials file": re.compile(
        rb"(?:aws_secret_access_key|AWS_SECRET_ACCESS_KEY) *= *[\w+/]{16}|:_authToken=[\w-]{8}"
        rb"|\A\s*hf_[A-Za-z0-9]{34}\s*\Z"
    ),
}
_TOKEN = re.compile(
    r"\b(?:hf_[A-Za-z0-9]{34}|AKIA[0-9A-Z]{16}|(?:sk-|gh[pousr]_|github_pat_|glpat-|xox[abps]-)(?=[\w-]*\d)[\w-]{20})"
)
_LOGIN = re.compile(r"(?i:authorization\W+(?:basic|token)|bearer)\s+[\w.~+/=-]{12}|\beyJ[\w-]{8,}\.eyJ")  # or a JWT
_PLACEHOLDER = re.compile(r"(.)\1{5}|EXAMPLE|your", re.IGNORECASE)
# An option or a key with a value that is no number: --max-tokens 50 holds no token.
_SETTING = re.compile(
    r"""(?:(?<=--)|\b(?=[\w-]{1,60}["']?\s?[=:]))([\w-]{1,60})["']?[\s=:]+["']?(?![\d.-]+\b)[^\s"']{6}"""
)
_CONTENT_HINTS = (
    *(b"PRIVATE KEY", b"PuTTY", b"AGE-SECRET", b"secret key"),
    *(b"_access_key", b"_ACCESS_KEY", b"_authToken", b"hf_"),
)


def secret_kind(path: str | Path) -> str | None:
    """Such as "a private key", by the file's name or else its contents. Python source is never taken for one."""
    folder, name = os.path.split(os.fspath(path).lower())
    if name.endswith(_TEMPLATES):
        return None
    if f"{os.path.basename(folder)}/{name}" in _CREDENTIAL_PATHS:
        return "a credentials file"
    if kind := next((kind for kind, pattern in _BY_NAME.items() if pattern.match(name)), None):
        return kind
    try:
        if name.endswith(_NOT_TEXT) or os.stat(path).st_size not in _TEXT_SIZES:
            return None
        with open(path, "rb", buffering=0) as file:
            content = file.read()
    except OSError:
        return None  # whoever copies it reports that
    if content.startswith((b"\xff\xfe", b"\xfe\xff")):
        content = content[2:].replace(b"\0", b"")  # the ASCII of UTF-16
    if b"\0" in content or not any(hint in content for hint in _CONTENT_HINTS):
        return None
    return next((kind for kind, pattern in _BY_CONTENT.items() if pattern.search(content)), None)


def holds_token(path: str | Path) -> bool:
    """Whether a small file, such as a service's settings, has what only an access token looks like."""
    if os.fspath(path).lower().endswith(_NOT_TEXT) or os.stat(path).st_size not in _TEXT_SIZES:
        return False
    with open(path, "rb") as file:
        tokens = _TOKEN.findall(decode(file.read(), "replace"))
    return any(not _PLACEHOLDER.search(token) for token in tokens)


def holds_secret(text: str) -> bool:
    """Whether arguments, a setting or an input look as if they held a token or a password."""
    settings = (name.replace("-", "_") for name in _SETTING.findall(text))
    has_token = bool(_TOKEN.search(text) or _LOGIN.search(text))
    return has_token or without_credentials(text) != text or any(map(is_secret_name, settings))


def without_secrets(
    files: Mapping[str, _Source], named: Iterable[str | Path], how_to_ship: str
) -> tuple[dict[str, _Source], list[str]]:
    """`files`, which are sources by bundle path, less the secrets that are not `named`; and a warning of each.

    `how_to_ship` ends the sentence "To ship it, ...".
    """
    meant = {os.path.abspath(path) for path in named}
    kept, warnings = {}, []
    for bundle_path, source in files.items():
        if (kind := secret_kind(source)) and os.path.abspath(source) not in meant:
            warnings.append(f"{_shown(source)} looks like {kind}, so it is left out. To ship it, {how_to_ship}.")
        else:
            kept[bundle_path] = source
    return kept, sorted(warnings)


def privacy_warnings(sources: Iterable[str | Path], dist: Path) -> list[str]:
    """Of the files that other users cannot read now, and can in the bundle, whose modes are always 644 and 755."""
    around_bundle = {str(folder) for folder in (dist.resolve(), *dist.resolve().parents)}

    @functools.cache
    def private_folder(folder: str) -> str | None:
        """The outermost one that protects `folder` and not the bundle."""
        real = os.path.realpath(folder)
        if real in around_bundle or real == os.path.dirname(real):
            return None
        return private_folder(os.path.dirname(real)) or (None if os.stat(real).st_mode & stat.S_IXOTH else real)

    private = set()
    for source in sources:
        try:
            status = os.lstat(source)
            if stat.S_ISLNK(status.st_mode):
                status = os.stat(source := os.path.realpath(source))
            if folder := private_folder(os.path.dirname(source)):
                private.add(f"{_shown(folder)}{os.sep}")
            elif not status.st_mode & stat.S_IROTH:
                private.add(_shown(source))
        except OSError:
            continue
    if not private:
        return []
    return [
        f"Other users cannot read {listed(sorted(private), _LISTED)} here, but can read the copy in the bundle. "
        "Leave out what is private; `chmod o+rX` on the rest ends this warning."
    ]


def _shown(path: str | Path) -> str:
    here = Path.cwd()
    return str(Path(path).relative_to(here) if here in Path(path).parents else path)
