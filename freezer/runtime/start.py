"""What happens between the backend's start and the app's first line."""

import os
import sys

from . import (
    adapters,
    crash_log,
    data,
    importer,
    interpreter,
    protocol,
    run_log,
    running,
    stand_in,
    tracing,
    trials,
    watching,
)
from .layout import Bundle


def main(internal: str, is_stand_in: bool) -> None:
    bundle = Bundle(internal)
    importer.install(bundle)
    interpreter.become_ordinary(bundle)
    is_trial = is_stand_in and sys.argv[1:2] == [protocol.TRIAL_FLAG]
    is_app = is_trial or not is_stand_in
    for name, value in bundle.settings["env"].items():
        os.environ.setdefault(name, value)
    if is_app:
        _prepare_app(bundle)
    adapters.install(bundle)
    watching.pause_collector_for(bundle.site_packages)
    folder = os.environ.get(protocol.TRACE_DIR)
    trace = tracing.start(folder) if folder and os.path.isdir(folder) else None
    if trace is None and sys.platform == "win32":
        run_log.start(bundle, run_log.describe_system())
    elif trace is None:
        crash_log.start(bundle)
    plan = {}
    if is_trial:
        plan = trials.apply(sys.argv[2])
        sys.argv[:3] = [bundle.beside_executable(bundle.settings["executable"])]
    elif is_stand_in and trials.PLAN in os.environ:
        trials.apply(os.environ[trials.PLAN])
    interpreter.add_site_packages(bundle)
    if is_app:
        sys.path[:0] = bundle.import_roots
    if is_app and not is_trial and os.environ.get(protocol.START_CHECK):
        return
    try:
        running.report_as_python_does(lambda: trials.run(bundle, plan) if is_app else stand_in.run(bundle))
    finally:
        if trace:
            trace.write("$")
    # After a plain return PyInstaller flushes the standard streams, and prints a traceback if the app closed one.
    sys.exit()


def _prepare_app(bundle: Bundle) -> None:
    interpreter.ignore_host_path()
    # Apps find their data from it, also when started through PATH or a link, or in another folder.
    sys.argv[0] = os.path.join(bundle.home, os.path.basename(sys.argv[0]))
    data.locate(bundle)
    programs = os.path.join(bundle.internal, "Scripts" if sys.platform == "win32" else "bin")
    if os.path.isdir(programs):
        os.environ["PATH"] = os.pathsep.join([os.environ.get("PATH", os.defpath), programs])
    if bundle.settings["cwd"] == "bundle":
        os.chdir(bundle.home)
