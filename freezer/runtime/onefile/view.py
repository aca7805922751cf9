"""The folder in which a one-file app's modules have their `__file__`, and so the one in which it saves beside them.

It has a copy of the app's own files, and a link to each data target. There is one for each folder that the executable
is started from. It outlives the versions, and lies in the user's data folder, since caches get cleared:

  saved.view-<location>/         the view
  saved.view-<location>.of       the version that it shows, the executable's folder, and that version's files.
                                 Once another view has taken its saved files, that view and no folder
  saved.view-<location>.beside   since its time, the app has needed no view and has saved beside the executable
"""

import marshal
import os
import sys

from .. import links, protocol, unpacked, unpacker

_NAME = "saved"
_CODE = (".py", ".so", ".pyd", ".dll")


def prepare(name: str, version: str, home: str) -> str:
    """The folder of the app's modules, for an executable that lies in `home`. Raises OSError."""
    files = os.path.join(version, unpacker.FILES)
    with open(os.path.join(files, "_internal", unpacked.OWN_FILES), "rb") as listing:
        own, needs_view = marshal.load(listing)
    folder, key = _lasting_folder(name) or os.path.dirname(version), os.path.basename(version)
    view = os.path.join(folder, f"{_NAME}{unpacker.VIEW}{int.from_bytes(os.fsencode(home), 'big') % (2**40 - 87):x}")
    folders = [folder, os.path.dirname(version)]
    is_shown = _shown_in(view)[0] == key and all(_is_whole(f"{view}/{each}", f"{files}/{each}") for each in own)
    if is_shown and not _earlier_view(view, folders):
        return view
    if not needs_view and os.path.exists(f"{view}.beside"):
        return home
    lock = unpacker.lock_folder(folder)
    try:
        if earlier := _earlier_view(view, folders):
            _inherit(view, earlier, home)
        if not needs_view and not (os.path.isdir(view) and _saved_files(view)):
            os.close(os.open(f"{view}.beside", os.O_CREAT | os.O_WRONLY, 0o600))
            return home
        _show(view, key, files, own, home)
    finally:
        unpacker.unlock_folder(lock, folder)
    return view


def _show(view: str, key: str, files: str, own: "list[str]", home: str) -> None:
    shown, _, shown_files = _shown_in(view)
    damaged = [each for each in own if not _is_whole(f"{view}/{each}", f"{files}/{each}")]
    _remove_shipped(view, damaged if shown == key else shown_files)
    os.makedirs(view, exist_ok=True)
    for each in own:
        links.copy_missing(f"{files}/{each}", f"{view}/{each}")
    if os.path.exists(f"{view}.beside"):
        _link_saved_beside(view, home, os.path.getmtime(f"{view}.beside"))
        os.unlink(f"{view}.beside")
    _note_shown(view, key, home, own)


def _note_shown(view: str, key: str, home: str, own: "list[str]") -> None:
    with open(f"{view}.of.new", "wb") as draft:
        marshal.dump((key, home, own), draft)
    os.replace(draft.name, f"{view}.of")


def _is_whole(copy: str, shipped: str) -> bool:
    """Or changed by the app. A power cut can leave a new file empty."""
    try:
        return bool(os.path.getsize(copy) or not os.path.getsize(shipped) or not unpacker.is_shipped(copy))
    except OSError:
        return False


def _link_saved_beside(view: str, home: str, since: float) -> None:
    """What an earlier version may have saved beside the executable: all that has changed since, except code."""
    for name in os.listdir(home):
        path = os.path.join(home, name)
        is_code = name.endswith((*_CODE, ".pyc", ".exe")) or os.path.exists(os.path.join(path, "__init__.py"))
        try:
            if not is_code and not os.path.lexists(f"{view}/{name}") and os.path.getmtime(path) >= since:
                links.link(path, f"{view}/{name}", writable=True)
        except OSError:
            continue  # it stays where it is


def _lasting_folder(name: str) -> "str | None":
    """None where the unpacked program's folder is as good, or the only choice."""
    if sys.platform == "win32" or os.environ.get(protocol.UNPACK_DIR):
        return None
    home = os.environ.get("HOME", "")
    parent = os.environ.get("XDG_DATA_HOME") or (os.path.join(home, ".local", "share") if os.path.isdir(home) else "")
    try:
        return unpacker.app_folder(parent, f"{name}-{_NAME}") if os.path.isabs(parent) else None
    except OSError:
        return None


def _shown_in(view: str) -> "tuple[str, str, list[str]]":
    try:
        with open(f"{view}.of", "rb") as file:
            shown: tuple[str, str, list[str]] = marshal.load(file)
    except (OSError, EOFError, ValueError):
        return "", "", []
    return shown


def _remove_shipped(view: str, names: "list[str]") -> None:
    """A file that the app has changed stays, unless it is code."""
    for path in (f"{view}/{name}" for name in reversed(names)):
        if path.endswith("/"):
            if os.path.isdir(path) and not os.listdir(path):
                os.rmdir(path)
        elif os.path.isfile(path) and (path.endswith(_CODE) or unpacker.is_shipped(path)):
            aside = f"{view}.{os.urandom(3).hex()}"
            os.rename(path, aside)  # Windows cannot delete a library that a running version has loaded
            links.remove(aside)


def _earlier_view(view: str, folders: "list[str]") -> "str | None":
    """Another view, whose saved files are this one's.

    That is one whose folder has been moved, or one for the same location, as freezer 0.1 made for each version.
    """
    views = {os.path.join(folder, name) for folder in folders for name in os.listdir(folder) if unpacker.VIEW in name}
    others = sorted(filter(os.path.isdir, views - {view}), key=os.path.getmtime, reverse=True)
    moved = [each for each in others if (home := _shown_in(each)[1]) and not os.path.exists(home)]
    heir = view
    for _ in others:
        taker, home, _files = _shown_in(heir)
        heir = taker if taker and not home else heir
    if heir != view:  # the folder has been away, and is back
        return heir if heir in moved else None
    if os.path.isdir(view):
        return None if not moved or _saved_files(view) else next(filter(_saved_files, moved), None)
    same = [each for each in others if each.endswith(unpacker.VIEW + view.rpartition(unpacker.VIEW)[2])]
    return next(filter(_saved_files, (*same, *moved)), moved[0] if moved else None)


def _inherit(view: str, earlier: str, home: str) -> None:
    """Start with a copy of what the app saved there. What this view held is set aside."""
    draft, (_, earlier_home, shown) = f"{view}.new", _shown_in(earlier)
    links.remove(draft)
    os.makedirs(draft)
    for name in _saved_files(earlier):
        if os.path.islink(path := f"{earlier}/{name}"):
            os.makedirs(os.path.dirname(f"{draft}/{name}"), exist_ok=True)
            os.symlink(os.readlink(path), f"{draft}/{name}")
        else:
            links.copy_missing(path, f"{draft}/{name}")
    for name in os.listdir(earlier) if earlier_home else ():  # what lies beside the executable has moved with it
        is_lost = links.is_link(f"{earlier}/{name}") and not os.path.lexists(f"{draft}/{name}")
        if is_lost and os.path.exists(f"{home}/{name}"):
            links.link(os.path.join(home, name), f"{draft}/{name}", writable=True)
    if os.path.isdir(view):
        os.rename(view, f"{view}.before-{os.urandom(3).hex()}")
    os.rename(draft, view)
    if earlier_home:
        _note_shown(earlier, view, "", shown)  # so that no other copy of the app takes them


def _saved_files(view: str) -> "list[str]":
    """With empty folders and relative links. A renamed or copied file still has the time of a shipped one."""
    shown = set(_shown_in(view)[2])

    def saved_in(inside: str) -> "list[str]":
        names = os.listdir(f"{view}/{inside}")
        saved = [] if names or not inside or inside in shown else [inside]
        for name in (inside + name for name in names):
            if links.is_link(path := f"{view}/{name}"):
                saved += [name] * (os.path.islink(path) and not os.path.isabs(os.readlink(path)))
            elif os.path.isdir(path):
                saved += saved_in(f"{name}/")
            elif os.path.isfile(path) and ((shown and name not in shown) or not unpacker.is_shipped(path)):
                saved.append(name)
        return saved

    return saved_in("")
