import pytest

IN_A_THREAD = "worker = threading.Thread(target=stuck); worker.start(); worker.join()"
IN_A_PROCESS = "import multiprocessing\nif __name__ == '__main__': multiprocessing.Process(target=stuck).start()"
BEHIND_THE_GIL = "threading.Thread(target=stuck).start()\nwhile True: time.sleep(0.01)"


@pytest.mark.parametrize(
    ("body", "start", "library", "is_main"),
    [
        ("faults.spin()", "stuck()", "libfaults.so", True),
        ("faults.deadlock()", IN_A_THREAD, "libfaults.so", True),
        ("ctypes.PyDLL('./libfaults.so').deadlock()", BEHIND_THE_GIL, "libfaults.so", True),
        ("faults.deadlock()", IN_A_PROCESS, "libfaults.so", False),
        ("time.sleep(600)", IN_A_PROCESS, "python", False),
        ("while True: pass", IN_A_THREAD, "python", True),
        ("os.kill(os.getpid(), signal.SIGSTOP)", "stuck()", "python", True),
    ],
)
def test_the_stuck_thread_is_blamed(run, body, start, library, is_main):
    result = run(f"def stuck():\n    {body}\n{start}", timeout=2)
    crash = result.crash
    assert (result.timed_out, result.status, crash.signal, crash.is_main) == (True, None, None, is_main)
    assert library in crash.library
    assert crash.python_threads[0].faulting
    assert crash.python_threads[0].frames[0].function == "stuck"
    assert bool(crash.other_native_stacks) == (start != "stuck()")


def test_a_hang_in_another_program_shows_who_started_it(run):
    crash = run("subprocess.run(['sleep', '600'])", timeout=2).crash
    assert crash.process == "sleep 600"
    assert crash.python_threads[0].frames[-1].line == 2


def test_a_hang_without_ptrace_has_its_python_stack(run, monkeypatch):
    monkeypatch.setenv("FREEZER_NO_PTRACE", "1")
    crash = run("faults.deadlock()", timeout=2).crash
    assert (crash.signal, crash.python_threads[0].frames[0].line) == (None, 2)
