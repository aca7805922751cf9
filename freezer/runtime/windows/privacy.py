"""Folders that only their user, the system and administrators can read or change."""

import os

from .. import links
from . import api

_THIS_PROCESS_TOKEN, _QUERY, _USER = -1, 8, 1
_FILE, _OWNER, _ACCESS_LIST, _NOT_INHERITED = 1, 1, 4, 0x80000000
_SYSTEM, _ADMINISTRATORS = "S-1-5-18", "S-1-5-32-544"
_OUTGROWN, _TRIES = 122, 50  # ERROR_INSUFFICIENT_BUFFER


def make_private(folder: str) -> None:
    """Create it, or close one that is there. Raises OSError for one of another user, and for a link."""
    user = _user()
    # What is made inside inherits these rights, and none of the parent's count.
    wanted = "D:P" + "".join(f"(A;OICI;FA;;;{each})" for each in (user, _SYSTEM, _ADMINISTRATORS))
    descriptor = api.Buffer(8)
    if not api.call("advapi32.ConvertStringSecurityDescriptorToSecurityDescriptorW", wanted, 1, descriptor, None):
        raise api.last_error(folder)
    try:
        os.makedirs(os.path.dirname(os.path.abspath(folder)), exist_ok=True)
        attributes = api.word(24) + api.word(descriptor.number()) + api.word(0)
        if api.call("CreateDirectoryW", folder, attributes):
            return
        if not os.path.isdir(folder):
            raise api.last_error(folder)
        owner, is_closed = _state_of(folder)
        if links.is_link(folder) or owner not in (user, _SYSTEM, _ADMINISTRATORS):
            raise OSError(0, f"other users can change {folder}")
        if not is_closed:
            _close(folder, descriptor.number())
    finally:
        api.call("LocalFree", descriptor.number())


def _user() -> str:
    token, information = api.Buffer(8), api.Buffer(256)
    api.call("advapi32.OpenProcessToken", _THIS_PROCESS_TOKEN, _QUERY, token)
    is_known = api.call("advapi32.GetTokenInformation", token.number(), _USER, information, 256, api.Buffer(4))
    api.call("CloseHandle", token.number())
    if not is_known:
        raise OSError(0, "Windows does not say who the user is")
    return _sid_text(information.number())


def _sid_text(sid: int) -> str:
    address = api.Buffer(8)
    if not api.call("advapi32.ConvertSidToStringSidW", sid, address):
        return ""
    text = api.text_at(address.number())
    api.call("LocalFree", address.number())
    return text


def _state_of(folder: str) -> "tuple[str, bool]":
    """Its owner, and whether it has stopped inheriting rights."""
    owner, descriptor, control = api.Buffer(8), api.Buffer(8), api.Buffer(2)
    parts = _OWNER | _ACCESS_LIST
    if _error_of("advapi32.GetNamedSecurityInfoW", folder, _FILE, parts, owner, None, None, None, descriptor):
        return "", False
    api.call("advapi32.GetSecurityDescriptorControl", descriptor.number(), control, api.Buffer(4))
    state = _sid_text(owner.number()), bool(control.number(0, 2) & 0x1000)
    api.call("LocalFree", descriptor.number())
    return state


def _close(folder: str, descriptor: int) -> None:
    """With all that is in it."""
    rights = api.Buffer(8)
    api.call("advapi32.GetSecurityDescriptorDacl", descriptor, api.Buffer(4), rights, api.Buffer(4))
    parts = _ACCESS_LIST | _NOT_INHERITED
    if _error_of("advapi32.SetNamedSecurityInfoW", folder, _FILE, parts, None, None, rights.number(), None):
        raise OSError(0, f"{folder} cannot be closed to other users")
    api.call("advapi32.SetFileSecurityW", folder, _ACCESS_LIST, descriptor)  # Wine has added the parent's rights again


def _error_of(name: str, *arguments: "int | str | api.Buffer | None") -> int:
    """Wine reads a folder's rights in two steps, and fails if another thread or process sets them in between."""
    for _ in range(_TRIES):
        if (error := api.call(name, *arguments)) != _OUTGROWN:
            break
    return error
