"""What every Python of the Wine prefix needs. wine.py installs it as sitecustomize, which no bundle ships."""

import os
import sys
from importlib.machinery import PathFinder

# Nuitka would download a MinGW and a ccache of its own.
_NUITKA_OPTIONS = ["--mingw64", "--experimental=force-accept-windows-gcc", "--disable-cache=ccache"]


def _refuse_link(*arguments, **options):
    """Wine 8 reports success and makes nothing. This is what Windows tells a user without the privilege."""
    raise OSError(0, "A required privilege is not held by the client", None, 1314)


class _MendDebuggees:
    """Under any debugger, Wine 8 loses the RBP register while it raises a C++ exception, and catching it crashes.

    So RtlRaiseException's test for a debugger is taken out of each process that freezer supervises.
    """

    _TEST_AND_JUMP = bytes.fromhex("80780200 75")  # cmpb $0, BeingDebugged(%rax); jne

    def find_spec(self, name, path, target=None):
        if name != "freezer.crash.windows.debuggee":
            return None
        spec = PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (execute(module), self._mend(module.Debuggee))
        return spec

    def _mend(self, debuggee):
        note_start = debuggee.note_start

        def note_and_mend(process):
            note_start(process)
            start = process._export("ntdll.dll", "RtlRaiseException")
            if start and (at := process.read(start, 128).find(self._TEST_AND_JUMP)) >= 0:
                process._kernel.write(process.handle, start + at + 4, b"\x90\x90")

        debuggee.note_start = note_and_mend


os.symlink = _refuse_link
sys.meta_path.insert(0, _MendDebuggees())
if sys.orig_argv[1:3] == ["-m", "nuitka"]:
    sys.argv[1:1] = _NUITKA_OPTIONS
