"""Wine, with a prefix of freezer's own. The user's prefix is never read or changed."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Final

from freezer.base import process
from freezer.base.errors import BuildError
from freezer.base.files import remove
from freezer.base.progress import Progress
from freezer.cache.store import Cache
from freezer.python.conda_prefix import CondaInstaller
from freezer.sandbox.emulator_base import NoEmulator, pinned
from freezer.target import WINDOWS_X86_64
from freezer.target.windows.forwarder import forwarding_dll

_INSTALL = "Install Wine (on Debian and Ubuntu: apt install wine wine64), or run `freezer smoke` on Windows."
_SETUP_SECONDS = 600
_STATE = ("system.reg", "user.reg", "userdef.reg", ".update-timestamp")
# No crash dialog, no menu entries on the user's desktop, and no offer to download .NET or a browser engine.
_DISABLED = "winedbg.exe,winemenubuilder.exe,mscoree,mshtml=d"
# A clean Windows has no Visual C++ runtime, so Wine's imitation must not hide that a bundle lacks it.
_ONLY_NATIVE = "concrt140,msvcp140,msvcp140_1,msvcp140_2,msvcp140_atomic_wait,vcomp140,vcruntime140,vcruntime140_1=n"
_PROFILE_FOLDERS = {"USERPROFILE": "", "APPDATA": "AppData/Roaming", "LOCALAPPDATA": "AppData/Local"}
_LINUX_ONLY = ("PATH", "HOME", "TMPDIR", "LANG", "LD_LIBRARY_PATH")


class Wine:
    name: Final = "wine"
    caveat: Final = "It ran under Wine, so the fault may be Wine's. Try it on Windows to be sure."

    def __init__(self) -> None:
        loader, server = shutil.which("wine") or shutil.which("wine64"), shutil.which("wineserver")
        if not (loader and server):
            raise NoEmulator("The bundle is for Windows, and Wine is not installed.", _INSTALL)
        self.loader, self._server = loader, server

    def prepare(self, progress: Progress | None = None, *, offline: bool = False) -> None:
        cache, progress = Cache.of_user(), progress or Progress()
        try:
            installer = CondaInstaller(cache, offline, progress)
            self.python = installer.prefix(pinned("wine"), WINDOWS_X86_64, "what Wine needs").folder
            version = process.run([self.loader, "--version"], env=os.environ | {"WINEDEBUG": "-all"}).output
        except BuildError as error:
            raise NoEmulator(error.cause, error.fix) from error

        def make(folder: Path) -> None:
            with progress.step("Set up Wine"):
                self._make_template(folder)

        self._template = cache.entry(cache.entry_path("wine", version, self.loader, self.python.name), make)

    @property
    def host_paths(self) -> tuple[Path, ...]:
        """What a run must see, beside the system's folders. Part of freezer itself runs inside Wine."""
        installation = Path(self.loader).resolve().parents[1]
        own = (
            () if Path("/usr").is_relative_to(installation) or installation.is_relative_to("/usr") else (installation,)
        )
        return self.python, self._template, Path(__file__).parents[1], *own

    def new_prefix(self, folder: Path, *, has_display: bool = False) -> dict[str, str]:
        """Make a disposable prefix, and return the variables that select it.

        Each prefix has one server, which opens files for all its processes. Runs that see different files cannot
        share one.
        """
        drive = folder / "drive_c"
        shutil.copytree(self._template / "drive_c/users", drive / "users")
        for shared in (self._template / "drive_c").iterdir():
            if shared.name != "users":
                (drive / shared.name).symlink_to(shared)
        for name in _STATE:
            shutil.copyfile(self._template / name, folder / name)
        (folder / "dosdevices").mkdir()
        (folder / "dosdevices/c:").symlink_to(drive)
        (folder / "dosdevices/z:").symlink_to("/")
        # The desktop would start with the first hidden window, and keep the app's output open.
        desktop = "" if has_display else ";explorer.exe=d"
        return _variables(folder, f"{_DISABLED};{_ONLY_NATIVE};ucrtbase=n,b{desktop}")

    def _make_template(self, folder: Path) -> None:
        with tempfile.TemporaryDirectory() as home:
            variables = {"PATH": os.environ.get("PATH", os.defpath), "HOME": home, "TMPDIR": home}
            variables |= _variables(folder, _DISABLED)
            # Not through pipes, which Wine's services would hold open.
            silent = subprocess.DEVNULL

            def run(*command: str) -> int:
                return subprocess.call(
                    command, env=variables, stdin=silent, stdout=silent, stderr=silent, timeout=_SETUP_SECONDS
                )

            try:
                status = run(self.loader, "wineboot", "--init") or run(self.loader, "winecfg", "-v", "win10")
                run(self._server, "--wait")  # it writes the registry as it ends
            except subprocess.TimeoutExpired:
                status = 1
            finally:
                run(self._server, "--kill")
        if status or not all((folder / name).is_file() for name in _STATE):
            raise NoEmulator(
                "Wine could not set up a 64-bit Windows.",
                f"Check that the cache's disk has 1 GB free, and that `{self.loader} wineboot` works. {_INSTALL}",
            )
        remove(folder / "dosdevices")
        for link in filter(Path.is_symlink, list((folder / "drive_c/users").rglob("*"))):  # into the home folder
            link.unlink()
            link.mkdir()
        system = folder / "drive_c/windows/system32"
        (system / "ucrtbase.dll").unlink()
        shutil.copyfile(self.python / "ucrtbase.dll", system / "ucrtbase.dll")
        add_random_numbers(folder)


def add_random_numbers(prefix: Path) -> None:
    """Wine 8 lacks the library from which code written in Rust takes them."""
    if not (library := prefix / "drive_c/windows/system32/bcryptprimitives.dll").exists():
        library.write_bytes(forwarding_dll(library.name, "ProcessPrng", "advapi32.SystemFunction036"))


def windows_path(path: str | Path) -> str:
    return "Z:" + str(path).replace("/", "\\")


def app_variables(linux: Mapping[str, str]) -> dict[str, str]:
    """The Windows form of a run's Linux environment. Also makes the folders of the empty profile."""
    variables = {name.upper(): value for name, value in linux.items()}
    own = {name: value for name, value in variables.items() if name not in _LINUX_ONLY}
    for name, folder in _PROFILE_FOLDERS.items():
        Path(linux["HOME"], folder).mkdir(parents=True, exist_ok=True)
        own.setdefault(name, windows_path(Path(linux["HOME"], folder)))
    temporary = windows_path(linux["TMPDIR"])
    # Wine 8 lacks a call with which Intel's OpenMP, and so torch, pins its threads.
    return {"TEMP": temporary, "TMP": temporary, "KMP_AFFINITY": "disabled"} | own


def _variables(prefix: Path, overrides: str) -> dict[str, str]:
    return {"WINEPREFIX": str(prefix), "WINEDEBUG": "-all", "WINEDLLOVERRIDES": overrides, "LANG": "C.UTF-8"}
