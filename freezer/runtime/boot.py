"""The only script that a backend freezes. It loads the runtime, which is a file of its own, so that one
executable serves every app.
"""

import marshal
import os
import sys

RESTARTED = "_FREEZER_RESTARTED"


def own_path() -> str:
    if sys.platform == "linux" and os.path.exists("/proc/self/exe"):
        return os.readlink("/proc/self/exe")
    if sys.platform == "win32":
        import _winapi

        return os.path.realpath(_winapi.GetModuleFileName(0))
    return os.path.realpath(sys.executable if hasattr(sys, "_MEIPASS") else sys.argv[0])


def restart_with_libraries(executable: str, internal: str) -> None:
    """The system's loader reads its search path only at start. PyInstaller's bootloader restarts by itself."""
    if sys.platform != "linux" or hasattr(sys, "_MEIPASS") or os.environ.pop(RESTARTED, "") == str(os.getpid()):
        return
    search = os.pathsep.join(filter(None, [internal, os.environ.get("LD_LIBRARY_PATH")]))
    os.execve(executable, sys.argv, {**os.environ, "LD_LIBRARY_PATH": search, RESTARTED: str(os.getpid())})


def boot() -> None:
    executable = own_path()
    folder = os.path.dirname(executable)
    is_stand_in = os.path.isfile(os.path.join(folder, "runtime.bin"))
    internal = folder if is_stand_in else os.path.join(folder, "_internal")
    restart_with_libraries(executable, internal)
    with open(os.path.join(internal, "runtime.bin"), "rb") as file:
        modules = marshal.load(file)
    package = sys.modules["_freezer"] = type(sys)("_freezer")
    package.__path__ = []
    for name, code in modules:
        module = sys.modules["_freezer." + name] = type(sys)("_freezer." + name)
        module.__package__ = "_freezer"
        setattr(package, name, module)
        exec(marshal.loads(code), module.__dict__)
    package.start.main(internal, is_stand_in)


boot()
