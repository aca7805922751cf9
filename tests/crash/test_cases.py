"""Every app in fixtures/crashes gets the signal and the library of its truth.toml."""

import subprocess
import sys
from pathlib import Path

import pytest
import tomli

CASES = Path(__file__).parents[1] / "fixtures" / "crashes"


@pytest.mark.parametrize("name", sorted(path.parent.name for path in CASES.glob("*/truth.toml")))
def test_case(name, bundle, run):
    truth = tomli.loads((CASES / name / "truth.toml").read_text(encoding="utf-8"))
    subprocess.run([sys.executable, CASES / "make.py", CASES / name, bundle], check=True)
    if truth.get("repeats"):
        (bundle / "app.py").write_text("import random; random.SystemRandom.random = lambda _: 0\nimport flaky_app")
        (bundle / "flaky_app.py").write_bytes((CASES / name / "app.py").read_bytes())

    result = run(timeout=2 if truth["outcome"] == "hung" else 60)

    crash = result.crash
    if truth["outcome"] == "passed":
        assert (crash, result.status, result.stdout.read_text()) == (None, 0, "ok\n")
        return
    assert (crash.signal, crash.library.split(".")[0]) == (truth.get("signal"), truth["library"])
    assert (bundle / crash.library_path).is_file()
    assert result.timed_out == (truth["outcome"] == "hung")
    assert crash.at_exit == (name == "at_exit")
    assert crash.swallowed == (name == "swallowed")
    assert crash.stack_overflow == (name == "stack_overflow")
    assert crash.is_main == (name != "spawn_worker")
    if name != "at_exit":
        assert crash.python_threads[0].faulting == (name != "native_thread")
        assert any(frame.file.endswith("app.py") for frame in crash.python_threads[0].frames)
    if name == "deep_import":
        assert crash.imports == ("deep", "deep.mid", "deep.mid.low", "deep.mid.low._deep")
        assert (crash.address, crash.access, crash.native_stack[0].symbol) == (0, "write", "PyInit__deep")
    if name == "cxx_abort":
        assert "load(_object*, _object*)" in [frame.symbol for frame in crash.native_stack]
