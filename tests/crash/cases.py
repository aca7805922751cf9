"""The apps of fixtures/crashes, and what every system's supervisor must see in them."""

import subprocess
import sys
from pathlib import Path

import tomli

CASES = Path(__file__).parents[1] / "fixtures" / "crashes"
TRUTHS = {path.parent.name: tomli.loads(path.read_text("utf-8")) for path in sorted(CASES.glob("*/truth.toml"))}


def run_and_check(name, bundle, run, hang_seconds, seconds=120):
    """Returns the crash, for the checks that differ by system."""
    truth = TRUTHS[name]
    subprocess.run([sys.executable, CASES / "make.py", CASES / name, bundle], check=True)
    if truth.get("repeats"):
        (bundle / "app.py").write_text("import random; random.SystemRandom.random = lambda _: 0\nimport flaky_app")
        (bundle / "flaky_app.py").write_bytes((CASES / name / "app.py").read_bytes())

    result = run(timeout=hang_seconds if truth["outcome"] == "hung" else seconds)

    crash = result.crash
    if truth["outcome"] == "passed":
        assert (crash, result.status, result.stdout.read_text()) == (None, 0, "ok\n")
        return None
    assert crash.library.split(".")[0] == truth["library"]
    assert not Path(crash.library_path).is_absolute() and (bundle / crash.library_path).is_file()
    assert result.timed_out == (truth["outcome"] == "hung")
    assert crash.at_exit == (name == "at_exit")
    assert crash.stack_overflow == (name == "stack_overflow")
    assert crash.is_main == (name != "spawn_worker")
    if name != "at_exit":
        assert crash.python_threads[0].faulting == (name != "native_thread")
        assert any(frame.file.endswith("app.py") for frame in crash.python_threads[0].frames)
    if name == "deep_import":
        assert crash.imports == ("deep", "deep.mid", "deep.mid.low", "deep.mid.low._deep")
        assert (crash.address, crash.access, crash.native_stack[0].symbol) == (0, "write", "PyInit__deep")
    return crash
