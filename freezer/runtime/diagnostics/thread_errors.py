"""Tells a supervisor of each exception that ends a thread or a worker, which the app's exit status does not show.

The same goes for a job of a pool or an asyncio task that misses a module or a file, if the app never asks how it
ended, and for an exit handler that misses a module.
"""

import os
import sys

from ..watching import after_import

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MISSING = (ImportError, FileNotFoundError)


def record_in(folder: str) -> None:
    """The file is described in protocol.py."""

    def record(thread: str, error: "BaseException | None") -> None:
        if isinstance(error, Exception):
            _write(os.path.join(folder, f"{os.getpid()}.errors"), thread, error)

    def watch_threads(threading: "Any") -> None:
        """Below threading.excepthook, which the app may replace."""
        make_reporter = threading._make_invoke_excepthook

        def make_recording_reporter() -> "Any":
            report = make_reporter()

            def record_and_report(thread: "Any") -> None:
                record(thread.name, sys.exc_info()[1])
                report(thread)

            return record_and_report

        threading._make_invoke_excepthook = make_recording_reporter

    def watch_workers(process: "Any") -> None:
        bootstrap = process.BaseProcess._bootstrap

        def bootstrap_and_record(worker: "Any", *arguments: "Any", **keywords: "Any") -> "Any":
            run = worker.run

            def run_and_record() -> None:
                try:
                    run()
                except Exception as error:
                    record(worker.name, error)
                    raise
                except SystemExit as error:
                    if isinstance(error.code, str):  # a number may be the app's way to tell the parent something
                        _write(os.path.join(folder, f"{os.getpid()}.errors"), worker.name, error)
                    raise

            worker.run = run_and_record
            return bootstrap(worker, *arguments, **keywords)

        process.BaseProcess._bootstrap = bootstrap_and_record

    def file_of(job: object) -> str:
        return os.path.join(folder, f"{os.getpid()}-{id(job)}.errors")

    unseen: dict[int, object] = {}  # they are kept, so that no other job gets the same id

    def record_until_seen(job: object, error: object) -> None:
        """At once, since a server never gets to its exit."""
        if isinstance(error, _MISSING):
            unseen[id(job)] = job
            _write(file_of(job), "a job of a pool", error)

    def forget_on(jobs: "Any", name: str) -> None:
        method = getattr(jobs, name)

        def ask(job: object, *arguments: "Any", **keywords: "Any") -> "Any":
            try:
                return method(job, *arguments, **keywords)
            finally:
                if unseen.pop(id(job), None) is not None and os.path.exists(file_of(job)):
                    os.unlink(file_of(job))

        setattr(jobs, name, ask)

    def watch_futures(futures: "Any") -> None:
        set_exception = futures.Future.set_exception

        def record_and_set(future: object, exception: object) -> None:
            record_until_seen(future, exception)
            set_exception(future, exception)

        futures.Future.set_exception = record_and_set
        forget_on(futures.Future, "result")
        forget_on(futures.Future, "exception")

    def watch_results(results: "Any") -> None:
        set_result = results._set

        def record_and_set(job: "Any", index: int, outcome: "tuple[bool, object]") -> None:
            if not outcome[0] and not job._error_callback:
                record_until_seen(job, outcome[1])
            set_result(job, index, outcome)

        results._set = record_and_set

    def watch_pools(pool: "Any") -> None:
        watch_results(pool.ApplyResult)
        watch_results(pool.MapResult)
        forget_on(pool.ApplyResult, "get")

    def watch_tasks(events: "Any") -> None:
        report = events.BaseEventLoop.default_exception_handler

        def record_and_report(loop: object, context: "dict[str, Any]") -> None:
            if isinstance(error := context.get("exception"), _MISSING) and "future" in context:
                record("an asyncio task", error)
            report(loop, context)

        events.BaseEventLoop.default_exception_handler = record_and_report

    report_unraisable = sys.unraisablehook

    def record_bare_threads(unraisable: "Any") -> None:
        if "in thread started by" in (unraisable.err_msg or ""):
            record("a thread of _thread", unraisable.exc_value)
        elif "atexit callback" in (unraisable.err_msg or "") and isinstance(unraisable.exc_value, ImportError):
            record("an exit handler", unraisable.exc_value)
        report_unraisable(unraisable)

    sys.unraisablehook = record_bare_threads
    after_import("threading", watch_threads)
    after_import("multiprocessing.process", watch_workers)
    after_import("concurrent.futures._base", watch_futures)
    after_import("multiprocessing.pool", watch_pools)
    after_import("asyncio.base_events", watch_tasks)


def _write(path: str, thread: str, error: BaseException) -> None:
    try:
        import json
        import traceback

        summary = "".join(traceback.format_exception_only(error)).strip()
        line = json.dumps({"thread": thread, "error": summary, "traceback": "".join(traceback.format_exception(error))})
        with open(path, "ab", buffering=0) as file:
            file.write(line.encode() + b"\n")
    except (OSError, ImportError):
        return  # Python is shutting down, or the supervisor is gone
