import json
import subprocess
import sys

APP = """
from freezer.runtime.diagnostics import thread_errors
thread_errors.record_in(".")
import _thread, multiprocessing, sys, threading, time

def fail(error, done=None):
    try:
        raise error
    finally:
        done and done.set()

def finish(worker):
    worker.start()
    worker.join()

threading.excepthook = lambda arguments: None
finish(threading.Thread(target=fail, args=(KeyError("thread"),), name="export"))
finish(threading.Thread(target=sys.exit))
finish(multiprocessing.get_context("fork").Process(target=fail, args=(ValueError("worker"),), name="loader"))
for code in ("no model", 3):
    finish(multiprocessing.get_context("fork").Process(target=fail, args=(SystemExit(code),), name="quitter"))
_thread.start_new_thread(fail, (OSError("bare"), done := threading.Event()))
done.wait()
while _thread._count():
    time.sleep(0.01)
"""


def test_each_exception_that_ends_a_thread_or_a_worker_is_recorded(tmp_path):
    subprocess.run([sys.executable, "-B", "-c", APP], cwd=tmp_path, check=True, capture_output=True, timeout=60)

    records = [json.loads(line) for path in tmp_path.glob("*.errors") for line in path.read_text().splitlines()]
    assert {record["error"]: record["thread"] for record in records} == {
        "KeyError: 'thread'": "export",
        "ValueError: worker": "loader",
        "SystemExit: no model": "quitter",
        "OSError: bare": "a thread of _thread",
    }
    assert all("in fail" in record["traceback"] for record in records)


JOBS = """
from freezer.runtime.diagnostics import thread_errors
thread_errors.record_in(".")
import asyncio, atexit, concurrent.futures, contextlib, multiprocessing.pool

with concurrent.futures.ThreadPoolExecutor() as executor, multiprocessing.pool.ThreadPool(1) as pool:
    executor.submit(__import__, "lost_future")
    executor.submit(int, "no fault of the bundle")
    executor.submit(__import__, "seen").exception()
    pool.apply_async(__import__, ["lost_job"]).wait()
    pool.map_async(__import__, ["lost_map"]).wait()
    with contextlib.suppress(ImportError):
        pool.map(__import__, ["seen", "seen"], 1)
    with contextlib.suppress(ImportError):
        pool.apply(__import__, ["seen"])

async def load():
    await asyncio.to_thread(__import__, "lost_task")

async def main():
    await asyncio.wait([asyncio.create_task(load())])
    with contextlib.suppress(ImportError):
        await asyncio.to_thread(__import__, "seen")

asyncio.run(main())
atexit.register(__import__, "lost_handler")
"""


def test_a_job_that_misses_a_module_is_recorded_unless_the_app_looks_at_its_result(tmp_path):
    subprocess.run([sys.executable, "-c", JOBS], cwd=tmp_path, check=True, capture_output=True)
    lines = (line for file in tmp_path.glob("*.errors") for line in file.read_text().splitlines())
    missed = {json.loads(line)["error"].split("'")[1] for line in lines}
    assert missed == {"lost_future", "lost_job", "lost_map", "lost_task", "lost_handler"}
