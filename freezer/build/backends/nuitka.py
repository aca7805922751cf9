"""Nuitka compiles modules into libraries of their own, so an edit relinks little."""

import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from freezer.base.errors import UsageError
from freezer.build.backends.base import BOOT_SCRIPT, Job, Launcher
from freezer.build.backends.pyinstaller import PyInstaller
from freezer.recipe import Build
from freezer.target import Platform
from freezer.target.layout import INTERNAL
from freezer.target.linux import editing

_COMMON = ("--reproducible=yes", "--deployment", "--lto=no", "--progress-bar=none")
# Nuitka's -O3 takes several times as long, over code that mostly calls into libpython.
_LIBRARY_CFLAGS = "-O1"
# It names the folder of the build machine's Python. The bundle has a relocated one.
_BUILD_SETTINGS = "--nofollow-import-to=_sysconfigdata*"
# Nuitka would download a program to list DLLs, and then run it on extension modules that freezer ships by itself.
_ON_WINDOWS = (
    "--experimental=force-dependencies-pefile",
    "--nofollow-import-to=_asyncio,_bz2,_ctypes,_decimal,_elementtree,_hashlib,_lzma,_msi,_multiprocessing,_overlapped"
    ",_queue,_socket,_sqlite3,_ssl,_tkinter,_uuid,_wmi,_zoneinfo,pyexpat,select,unicodedata,winsound",
)
# Nuitka imports inspect before the boot script runs, and looks for its extensions beside the executable.
_NEEDED_TO_START = {"3.13": ("_opcode.so",)}
_SHIPS_ANYWAY = re.compile(r"[^/]+\.(so[.\d]*|pyd)|(ucrtbase|api-ms-win-[^/]+)\.dll", re.IGNORECASE)
# Nuitka 4.4 aborts on a top-level package named loader, and takes a __main__ for the program.
_REFUSED_NAMES = ("loader", "__main__", *sys.stdlib_module_names)
_PYTHON_OPTIONS = {"-u": ["-u"], "unbuffered": ["-u"], "no_warnings": ["-Wignore"], "-O": ["-O"], "-OO": ["-OO"]}
# These rewrite or add modules on behalf of a classic freeze. One of them turns torch.compile off.
_REWRITING_PLUGINS = "anti-bloat,implicit-imports,options-nanny,transformers,multiprocessing,pkg-resources"
_FOR_EXECUTABLES_ONLY = re.compile(
    r"--(include-(data|package-data|raw|distribution|module|package)|noinclude-(data|dlls)|windows-|linux-|product-"
    r"|file-(version|description)|company-|copyright|trademarks|static-libpython|force-std|standalone)"
)


class Nuitka:
    name = "nuitka"

    @property
    def compiler(self) -> "Nuitka":
        return self

    def arguments(self, settings: Build) -> Sequence[str]:
        return settings.nuitka_args

    def check_platform(self, platform: Platform, host: Platform) -> None:
        if platform != host:
            raise UsageError(
                f"Nuitka cannot build for {platform.name} on {host.name}: it does not cross-compile.",
                'Use backend = "pyinstaller", or run `freezer ci` for a workflow that builds on each platform.',
            )

    def accepts_name(self, module: str) -> bool:
        parts = module.split(".")
        return all(part.isidentifier() and part.isascii() for part in parts) and parts[0] not in _REFUSED_NAMES

    def make_launcher(self, job: Job) -> Launcher:
        """Compiling one takes a minute, and it only starts Python, so on Linux the ready-made one serves if it can."""
        if job.toolchain.target.is_windows or any(map(_FOR_EXECUTABLES_ONLY.match, job.arguments)):
            launcher = self._compile_launcher(job)
        else:
            launcher = PyInstaller().make_launcher(replace(job, arguments=()))
        given = (argument.partition("=")[2] for argument in job.arguments if argument.startswith("--python-flag="))
        for flag in (flag for flags in given for flag in flags.split(",")):
            launcher.python_options.extend(_PYTHON_OPTIONS.get(flag, ()))
            if flag in ("static_hashes", "no_randomization", "norandomization"):
                launcher.variables["PYTHONHASHSEED"] = "0"
        return launcher

    def _compile_launcher(self, job: Job) -> Launcher:
        target = job.toolchain.target
        script = shutil.copyfile(BOOT_SCRIPT, job.work / "boot.py")
        mode = ["--mode=standalone", "--python-flag=no_site,isolated", _BUILD_SETTINGS, "--output-filename=launcher"]
        mode += _ON_WINDOWS if target.is_windows else ("--static-libpython=no",) * _has_libpython(job)
        mode += job.appearance.nuitka_arguments(job.work) if job.appearance else ()
        _run(job, [*mode, *(argument for argument in job.arguments if argument != "--standalone"), script])

        output = job.work / "boot.dist"
        made = {path.relative_to(output).as_posix(): path for path in output.rglob("*") if path.is_file()}
        executable = made.pop(target.executable("launcher"))
        # Windows looks for Python's DLLs beside the executable. Everything else ships in _internal/ anyway.
        needed = _NEEDED_TO_START.get(target.python, ())
        files = {name: path for name, path in made.items() if name in needed or not _SHIPS_ANYWAY.fullmatch(name)}
        if not target.is_windows:
            editing.set_run_path(executable, [f"$ORIGIN/{INTERNAL}"], job.toolchain.program)
        return Launcher(self.name, executable, {_as_shipped(name): path for name, path in files.items()})

    def compile_library(self, job: Job, name: str, sources: Mapping[str, Path]) -> Path:
        staged = job.work / "sources"
        for relative, source in sources.items():
            (staged / relative).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, staged / relative)
        for folder in filter(Path.is_dir, list(staged.rglob("*"))):
            (folder / "__init__.py").touch()  # stands in for one that stays bytecode; it never runs
        included = [
            f"--include-package={path.name}" if path.is_dir() else f"--include-module={path.stem}"
            for path in sorted(staged.iterdir())
        ]
        included += [f"--include-module={p[:-3].replace('/', '.')}" for p in sources if p.endswith("/__main__.py")]
        (staged / f"{name}.py").touch()
        mode = ["--mode=module", "--nofollow-imports", "--no-pyi-file", f"--disable-plugins={_REWRITING_PLUGINS}"]
        mode.append(f"--user-plugin={Path(__file__).with_name('nuitka_plugin.py')}")
        arguments = [argument for argument in job.arguments if not _FOR_EXECUTABLES_ONLY.match(argument)]
        _run(job, [*mode, *included, *arguments, staged / f"{name}.py"], _LIBRARY_CFLAGS)
        (library,) = (path for path in job.work.glob(f"{name}.*") if path.suffix in (".so", ".pyd"))
        return library


def _as_shipped(name: str) -> str:
    return name.lower() if name.lower().endswith(".dll") else name  # one spelling, since Windows ignores case


def _has_libpython(job: Job) -> bool:
    """conda's Python is linked statically, and Nuitka would look for a static library that it lacks."""
    return any(job.toolchain.interpreter.prefix.glob(f"lib/libpython{job.toolchain.target.python}.so*"))


def _run(job: Job, arguments: list[str | Path], more_cflags: str = "") -> None:
    job.toolchain.require_compiler()
    variables = job.toolchain.compiler_variables()
    variables["CFLAGS"] = f"{variables.get('CFLAGS', '')} {more_cflags}".strip()
    # ccache's key has the paths in it, and every job has another folder.
    variables |= {"CCACHE_BASEDIR": str(job.work), "CCACHE_NOHASHDIR": "1"}
    # Nuitka starts ccache and the compiler by their full paths, and SCons splits those at spaces.
    if "CC" in variables and " " in (shutil.which(variables["CC"], path=variables.get("PATH")) or ""):
        arguments = ["--disable-cache=ccache", *arguments]
    job.run("Nuitka", ["-m", "nuitka", *_COMMON, f"--output-dir={job.work}", *arguments], **variables)
