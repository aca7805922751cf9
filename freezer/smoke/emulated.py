"""Supervises a run of a bundle for another platform. The launch and the run have this machine's paths."""

import pickle
from dataclasses import asdict, replace
from pathlib import Path
from types import SimpleNamespace

from freezer.base.errors import BuildError
from freezer.crash import supervise
from freezer.crash.model import Crash, EmulatorNotStarted, Launch, Run
from freezer.crash.output import read_tail
from freezer.crash.windows import inside_wine
from freezer.python.wine import linux_path, windows_path
from freezer.sandbox.emulators import Emulator
from freezer.sandbox.wine import Wine, app_variables

_START = (
    "import sys; sys.path.append(sys.argv[1]); from freezer.crash.windows.inside_wine import main; main(sys.argv[2])"
)
_SPARE_SECONDS = 180  # for starting Wine, and for ending the app once its time is up
_FOR_WINE_ITSELF = ("PATH", "HOME", "TMPDIR", "USER", "DISPLAY", "XAUTHORITY")


def supervise_emulated(emulator: Emulator, launch: Launch) -> Run:
    launch = replace(launch, ptrace=False, trace_files=())  # both emulators use signals, and Wine ptrace, themselves
    if isinstance(emulator, Wine):
        return _under_wine(emulator, launch)
    command = emulator.command(launch.command, launch.bundle, launch.view)
    return supervise(replace(launch, command=command, env={**launch.env, **emulator.variables}))


def _under_wine(wine: Wine, launch: Launch) -> Run:
    """The Linux supervisor isolates Wine and ends it. Inside Wine, the Windows supervisor watches the app."""
    folder = launch.scratch.absolute() / "wine"
    variables = {name: launch.env[name] for name in _FOR_WINE_ITSELF if name in launch.env}
    variables |= wine.new_prefix(folder / "prefix", has_display="DISPLAY" in variables)
    (folder / inside_wine.REQUEST).write_bytes(pickle.dumps(_request(launch, folder), inside_wine.PICKLE_PROTOCOL))
    folders = map(windows_path, (Path(__file__).parents[2], folder))
    command = (wine.loader, str(wine.python / "python.exe"), "-I", "-S", "-B", "-c", _START, *folders)
    timeout = launch.timeout + _SPARE_SECONDS
    outer = supervise(
        replace(launch, command=command, env=variables, stdin=None, timeout=timeout, server=None, stays_up=None)
    )
    if not (folder / inside_wine.ANSWER).exists():
        is_early = not outer.timed_out and (folder / inside_wine.REQUEST).exists()
        raise (EmulatorNotStarted if is_early else BuildError)(
            "Wine stopped answering." if outer.timed_out else "Wine ended before the app's run was recorded.",
            "Check that the temporary folder has free space and that Wine runs 64-bit programs, or test on Windows.",
            details=read_tail(outer.stderr),
        )
    answer = pickle.loads((folder / inside_wine.ANSWER).read_bytes())
    if isinstance(answer, tuple):
        kind, cause, fix = answer
        raise kind(cause.replace(windows_path(launch.command[0]), launch.command[0]), fix)
    run = Run(**answer | {name: Path(linux_path(answer[name])) for name in inside_wine.RUN_PATHS})
    left_running = tuple(command for command in run.left_running if "explorer.exe /desktop" not in command)  # Wine's
    return replace(run, crash=run.crash and _with_linux_paths(run.crash), left_running=left_running)


def _request(launch: Launch, folder: Path) -> dict[str, object]:
    """The fields of the launch as Windows sees it."""
    ours = f"{launch.scratch.absolute().parent}/"

    def translated(text: str) -> str:
        # What a user wrote may only look like a path; and a real one works as it is, on the current drive.
        return windows_path(text) if text.startswith(ours) else text

    paths = {name: getattr(launch, name) for name in inside_wine.LAUNCH_PATHS} | {"scratch": folder}
    plain = {name: value for name, value in vars(launch).items() if isinstance(value, bool | int | float)}
    return {
        **plain,
        **{name: path and windows_path(path) for name, path in paths.items()},
        "command": tuple(map(translated, launch.command)),
        "env": {name: translated(value) for name, value in app_variables(launch.env).items()},
        "server": launch.server and SimpleNamespace(**asdict(launch.server)),
    }


def _with_linux_paths(crash: Crash) -> Crash:
    threads = tuple(
        replace(thread, frames=tuple(replace(frame, file=linux_path(frame.file)) for frame in thread.frames))
        for thread in crash.python_threads
    )
    return replace(
        crash,
        python_threads=threads,
        library_path=crash.library_path and linux_path(crash.library_path),
        minidump=crash.minidump and linux_path(crash.minidump),
    )
