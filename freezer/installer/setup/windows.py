"""Folders, shortcuts, the entry in the list of apps, the console and drivers, on Windows."""

import contextlib
import ctypes
import os
import subprocess
import sys
import threading
from collections.abc import Iterator

from ..contents import Version
from ..files import inside
from ..workplace import Workplace
from .settings import PROGRAM

assert sys.platform == "win32"

import _winapi  # noqa: E402
import winreg  # noqa: E402

from ..windows import MOVED_PROGRAMS  # noqa: E402

INSTALLED_PROGRAM = f"{PROGRAM}.exe"

_UNINSTALL = r"Software\Microsoft\Windows\CurrentVersion\Uninstall"
_SHORTCUTS = "SetupShortcuts"  # a value of the app's key there: the files that this program made
_CRYPTO_LIBRARY = "libcrypto-3-x64.dll"
_SYSTEM_FOLDER_ONLY = 0x800
_OWN_CONSOLE = "CONIN$"
_START_MENU = 2  # CSIDL_PROGRAMS
_SHELL_LINK, _SHELL_LINK_FACE, _FILE_FACE = "00021401", "000214F9", "0000010B"
_QUERY, _RELEASE, _SAVE, _SET_FOLDER, _SET_PATH = 0, 2, 6, 9, 20  # places in those interfaces' tables
_PROPERTY_STORE = bytes.fromhex("eb8e6d88f28c46448d02cdba1dbdcf99")  # the interface's id, as it lies in memory
_TASKBAR_ID = bytes.fromhex("55284c9f799f394ba8d0e1d42de1d5f305000000")  # the key System.AppUserModel.ID
_SET_VALUE, _COMMIT, _TEXT = 6, 7, 31
_DELETE_AFTER = (2, 6, 30)  # seconds, about; the bootloader outlasts this process by a moment


def end_with_parent() -> None:
    """The process that was started is the bootloader, and this one is its child."""
    parent = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, os.getppid())

    def watch() -> None:
        _winapi.WaitForSingleObject(parent, _winapi.INFINITE)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def has_screen() -> bool:
    return True


def prepare_text(name: str, *, asks: bool) -> None:
    """This program has no console. Unless its output is redirected, it opens one, or if it asks nothing, a log."""
    if sys.stdout is None and asks and ctypes.windll.kernel32.AllocConsole():
        sys.stdin = open(_OWN_CONSOLE, encoding="utf-8")  # noqa: SIM115
        sys.stdout = open("CONOUT$", "w", encoding="utf-8")  # noqa: SIM115
    elif sys.stdout is None:
        sys.stdout = open(os.path.join(_temporary(), f"{name}-setup.log"), "w", encoding="utf-8")  # noqa: SIM115
    sys.stderr = sys.stderr or sys.stdout


def prepare_window(home: str | None) -> bool:
    """Whether this process is the one to show it. A double-click starts it in a folder that it may have to replace."""
    if home and os.path.normcase(os.getcwd() + os.sep).startswith(os.path.normcase(home + os.sep)):
        variables = os.environ | {"PYINSTALLER_RESET_ENVIRONMENT": "1"}
        subprocess.Popen([sys.executable, *sys.argv[1:]], cwd=_temporary(), env=variables)
        return False
    with contextlib.suppress(OSError, AttributeError):
        ctypes.windll.shcore.SetProcessDpiAwareness(1)  # or Windows would blur it
    return True


def finish() -> None:
    if getattr(sys.stdin, "name", None) == _OWN_CONSOLE:
        input("Press Enter to close this window.")
    for moved in MOVED_PROGRAMS:
        folder, name = os.path.split(moved)  # the name is ours, and holds nothing that cmd would read
        tries = (f"ping -n {count} 127.0.0.1 >nul & del {name}" for count in _DELETE_AFTER)  # cmd has no other sleep
        subprocess.Popen(
            [
                os.path.join(os.environ["SYSTEMROOT"], "System32", "cmd.exe"),
                "/d",
                "/c",
                f" & if exist {name} ".join(tries),
            ],
            cwd=folder,
            env=os.environ | {"NoDefaultCurrentDirectoryInExePath": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            creationflags=subprocess.CREATE_NO_WINDOW,
        )


def start(program: str) -> None:
    ctypes.windll.kernel32.SetDllDirectoryW(None)  # the bootloader's would be inherited
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("_PYI_", "TCL_", "TK_"))}
    subprocess.Popen([program], env=variables, cwd=os.path.expanduser("~"))


def crypto_library() -> ctypes.CDLL:
    return ctypes.CDLL(_CRYPTO_LIBRARY)  # hashlib has loaded it


def certificate_files(own: str) -> list[str]:
    """Windows fetches a root only when its own programs first meet it, so its store lacks most."""
    return [own]


def cuda_driver() -> ctypes.CDLL:
    return ctypes.CDLL("nvcuda.dll", winmode=_SYSTEM_FOLDER_ONLY)


def other_drivers() -> Iterator[str]:
    folder = os.path.join(os.environ["SYSTEMROOT"], "System32")
    for kind, start_of_name in (("rocm", "amdhip64"), ("xpu", "ze_loader")):
        if any(name.lower().startswith(start_of_name) for name in os.listdir(folder)):
            yield kind


def usual_folder(name: str) -> str:
    return os.path.join(os.environ.get("LOCALAPPDATA") or os.path.expanduser("~"), "Programs", name)


def installed_folder(name: str) -> str | None:
    folder = _value(name, "InstallLocation")
    return folder if isinstance(folder, str) and Workplace(folder).holds_app else None


def add_entries(version: Version, folder: str, *, shortcuts: bool) -> None:
    _remove_shortcuts(version.name)
    setup = inside(folder, INSTALLED_PROGRAM)
    targets = {os.path.splitext(name)[0]: inside(folder, name) for name in version.programs}
    targets[f"Update or uninstall {version.name}"] = setup
    menu = ctypes.create_unicode_buffer(1024)
    ctypes.windll.shell32.SHGetFolderPathW(None, _START_MENU, None, 0, menu)
    links = {os.path.join(menu.value, f"{title}.lnk"): target for title, target in targets.items()}
    links = {link: target for link, target in links.items() if shortcuts and menu.value and not os.path.lexists(link)}
    texts = {
        "DisplayName": version.name,
        "DisplayVersion": version.version,
        "DisplayIcon": inside(folder, version.programs[0]),
        "InstallLocation": folder,
        "ModifyPath": f'"{setup}"',
        "UninstallString": f'"{setup}" uninstall',
        "QuietUninstallString": f'"{setup}" uninstall --silent',
    }
    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, rf"{_UNINSTALL}\{version.name}") as key:
        for name, text in texts.items():
            winreg.SetValueEx(key, name, 0, winreg.REG_SZ, text)
        kilobytes = sum(file.size for file in version.files.values()) >> 10
        winreg.SetValueEx(key, "EstimatedSize", 0, winreg.REG_DWORD, min(kilobytes, 2**32 - 1))
        winreg.SetValueEx(key, _SHORTCUTS, 0, winreg.REG_MULTI_SZ, list(links))
    for link, target in links.items():
        os.makedirs(menu.value, exist_ok=True)
        _make_shortcut(link, target, version.taskbar_id(os.path.basename(target)))


def remove_entries(name: str, folder: str) -> None:
    if os.path.normcase(str(_value(name, "InstallLocation"))) == os.path.normcase(folder):
        _remove_shortcuts(name)
        winreg.DeleteKey(winreg.HKEY_CURRENT_USER, rf"{_UNINSTALL}\{name}")


def _remove_shortcuts(name: str) -> None:
    links = _value(name, _SHORTCUTS)
    for link in links if isinstance(links, list) else ():
        with contextlib.suppress(FileNotFoundError):
            os.unlink(link)


def _value(app: str, name: str) -> object:
    try:
        with winreg.OpenKey(winreg.HKEY_CURRENT_USER, rf"{_UNINSTALL}\{app}") as key:
            return winreg.QueryValueEx(key, name)[0]
    except OSError:
        return None


def _make_shortcut(link: str, target: str, taskbar_id: str | None) -> None:
    """It starts the program in the user's home: Windows cannot replace a folder that a program stands in."""
    ole = ctypes.oledll.ole32
    ole.CoInitialize(None)
    shortcut, file = ctypes.c_void_p(), ctypes.c_void_p()
    try:
        ole.CoCreateInstance(_guid(_SHELL_LINK), None, 1, _guid(_SHELL_LINK_FACE), ctypes.byref(shortcut))
        _call(shortcut, _SET_PATH, ctypes.c_wchar_p(target))
        _call(shortcut, _SET_FOLDER, ctypes.c_wchar_p(os.path.expanduser("~")))
        if taskbar_id:
            with contextlib.suppress(OSError):  # the shortcut works without
                _set_taskbar_id(shortcut, taskbar_id)
        _call(shortcut, _QUERY, _guid(_FILE_FACE), ctypes.pointer(file))
        _call(file, _SAVE, ctypes.c_wchar_p(link), ctypes.c_int(1))
    finally:
        for each in filter(None, (file, shortcut)):
            _call(each, _RELEASE)
        ctypes.windll.ole32.CoUninitialize()


def _set_taskbar_id(shortcut: ctypes.c_void_p, name: str) -> None:
    """Or a pinned shortcut and the app's window would each have a button."""
    store, text = ctypes.c_void_p(), ctypes.create_unicode_buffer(name)
    value = (ctypes.c_uint64 * 3)(_TEXT, ctypes.addressof(text))
    _call(shortcut, _QUERY, ctypes.c_char_p(_PROPERTY_STORE), ctypes.pointer(store))
    try:
        _call(store, _SET_VALUE, ctypes.c_char_p(_TASKBAR_ID), ctypes.pointer(value))
        _call(store, _COMMIT)
    finally:
        _call(store, _RELEASE)


def _guid(first: str) -> ctypes.c_char_p:
    """The shell's all end alike."""
    return ctypes.c_char_p(bytes.fromhex(first)[::-1] + bytes.fromhex("00000000C000000000000046"))


def _call(instance: ctypes.c_void_p, place: int, *arguments: object) -> None:
    """A method of a COM object. A failure raises OSError."""
    ctypes.WINFUNCTYPE(ctypes.HRESULT, *map(type, arguments))(place, "method")(instance, *arguments)


def _temporary() -> str:
    return os.environ.get("TEMP") or os.path.expanduser("~")
