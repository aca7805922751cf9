"""What the supervisor is asked to run, and what it saw."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from freezer.base.errors import BuildError
from freezer.crash.observation import Observation

if TYPE_CHECKING:  # supervisors run on a bare Python
    from freezer.manifest.model import Server

Access = Literal["read", "write", "execute"]
ACCESS_WORDS = {"read": "reading", "write": "writing", "execute": "executing", None: "at"}  # before an address

HELPER_GRACE = 2  # seconds for processes that end by themselves once the app has
CRASH_GRACE = 5  # seconds for the app to react to a worker's crash; many would wait for the worker forever


class CannotStart(BuildError):
    """The system refused to start the app's program."""


class EmulatorNotStarted(BuildError):
    """It ended before the app could run, as Wine does on rare occasions."""


@dataclass(frozen=True)
class NativeFrame:
    library: str | None  # a base name; None when the address is in no file
    offset: int  # from where the library is loaded, as addr2line takes it
    symbol: str | None = None


@dataclass(frozen=True)
class PythonFrame:
    file: str
    line: int | None
    function: str


@dataclass(frozen=True)
class PythonThread:
    faulting: bool
    frames: tuple[PythonFrame, ...]  # innermost first


@dataclass(frozen=True)
class Crash:
    signal: str | None  # on Windows, the exception's name; None for a hang
    library: str | None = None  # base name of the library to blame
    library_path: str | None = None  # relative to the bundle when it is inside
    address: int | None = None
    access: Access | None = None
    native_stack: tuple[NativeFrame, ...] = ()  # innermost first
    python_threads: tuple[PythonThread, ...] = ()  # the faulting one first
    other_native_stacks: tuple[tuple[NativeFrame, ...], ...] = ()  # of a hang's other threads
    imports: tuple[str, ...] = ()  # those in progress, outermost first
    pid: int = 0
    process: str = ""  # its command line
    is_main: bool = True
    at_exit: bool = False
    swallowed: bool = False  # a handler ended the process as if nothing had happened
    out_of_memory: bool = False
    stack_overflow: bool = False
    minidump: str | None = None  # the path of one, on Windows

    @property
    def handler(self) -> str:
        """What the system calls the code that can swallow this crash."""
        return "a signal handler" if (self.signal or "").startswith("SIG") else "an exception handler"


@dataclass(frozen=True)
class Launch:
    command: tuple[str, ...]
    cwd: Path  # as the app sees it
    env: Mapping[str, str]  # the app's whole environment
    stdin: Path | None
    timeout: float
    scratch: Path  # an empty folder for the supervisor's files; `enter` must leave it at this path
    bundle: Path  # where the bundle's real files are
    view: Path  # where the app sees them
    setup: Mapping[str, Any] | None = None  # JSON; handed to `enter` before the app starts
    server: "Server | None" = None
    stays_up: float | None = None  # seconds after which the supervisor stops an app that still runs
    symbols: Path | None = None  # the folder of debug files for the bundle's stripped libraries
    enter: str = "freezer.sandbox.mounts.enter"  # the dotted name of the function that takes `setup`
    minidump: bool = False  # on Windows, write one into `scratch` at a crash
    windowed: bool = False  # on Windows, start it as a double-click does, with no standard handles
    ptrace: bool = True  # emulators do not work under it
    trace_files: tuple[Path, ...] = ()  # the folders that hold the app's own programs; empty to trace no files
    # If traced: the names of libraries that those programs cannot find, and paths that none can.
    withheld: frozenset[str] = frozenset()


@dataclass(frozen=True)
class ImportRecord:
    name: str
    kind: str  # "source", "extension" or "compiled"
    parent: str | None  # the import that was in progress when this one started
    finished: bool  # False when it raised or never ended


@dataclass(frozen=True)
class Reply:
    status: int
    text: str
    complete: bool = True  # False when the connection closed before the announced length had arrived


@dataclass(frozen=True)
class Run:
    status: int | None  # negative for a signal; None when the supervisor ended the app
    seconds: float
    timed_out: bool
    crash: Crash | None
    stdout: Path
    stderr: Path
    stdout_truncated: bool = False
    stdout_sha256: str = ""  # of every byte, kept or not
    stdout_size: int = 0
    imports: tuple[ImportRecord, ...] = ()  # in start order: of the crashing process, else of the main one
    main_imports: tuple[ImportRecord, ...] = ()
    importing: tuple[str, ...] = ()  # in progress in the main process when the run ended, outermost first
    reply: Reply | None = None
    port_taken: bool = False  # a process that is not the app's listened at the server's address
    left_running: tuple[str, ...] = ()  # the command lines of children that outlived the app
    thread_errors: tuple[str, ...] = ()  # the traceback of each exception that ended a thread
    observed: Observation = field(default_factory=Observation)
    notes: tuple[str, ...] = ()
