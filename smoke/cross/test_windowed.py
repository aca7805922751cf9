"""What a Windows customer gets when a windowed app prints, fails or crashes."""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from freezer.runtime.windows.streams import LIMIT
from freezer.sandbox.wine import Wine
from smoke.projects import Project

pytestmark = pytest.mark.slow

RECIPE = """
[app]
name = "viewer"
entry = "app.py"
console = false
commands = { tool = { entry = "app.py", console = true } }
"""
APP = """
import ctypes, multiprocessing, os, sys, time

def load_settings():
    raise ValueError("the setting 'größe' is not a number")

def crash():
    ctypes.windll.kernel32.CreateThread(None, 0, ctypes.cdll.ucrtbase.strlen, None, 0, None)
    time.sleep(60)

def talk():
    print("█ 50%", repr(sys.stdin.read()))
    ctypes.cdll.ucrtbase.puts(b"native")
    worker = multiprocessing.Process(target=print, args=("█ worker",))
    worker.start()
    worker.join()

def flood():
    for _ in range(100):
        print("x" * 100_000)
    print("last line")

def plug_in():
    import subprocess, tempfile, venv
    venv.create(folder := tempfile.mkdtemp())
    print("plug-in", subprocess.call([folder + "/Scripts/python.exe", "-c", "import ssl"]))

def window():
    import tkinter
    root = tkinter.Tk()
    root.after(3000, root.destroy)
    root.mainloop()

if __name__ == "__main__":
    {"abort": os.abort, **globals()}[sys.argv[1]]()
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("windowed")).write({"recipe.toml": RECIPE, "app.py": APP})
    return project.build("--platform", "windows-x86_64", "--no-smoke").folder


class Customer:
    def __init__(self, wine, folder):
        self.wine, self.folder = wine, folder
        self.state = None

    def double_click(self, *arguments, **env):
        return self.wine("start", "/wait", "/unix", self.folder / "viewer.exe", *arguments, **env)

    def finish(self, *arguments, **env):
        app = self.double_click(*arguments, **env)
        return app.communicate(timeout=120)[1]

    def text(self, pattern):
        if not self.state:
            local = self.wine("cmd", "/c", "echo %LOCALAPPDATA%").communicate()[0].strip()
            self.state = Path(self.wine("winepath", "-u", local).communicate()[0].strip(), "viewer/state")
        return "".join(path.read_text(encoding="utf-8") for path in sorted(self.state.glob(pattern)))


@pytest.fixture
def customer(wine, built):
    return Customer(wine, built)


@pytest.fixture
def display():
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    with subprocess.Popen(["Xvfb", "-displayfd", "1"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        yield f":{server.stdout.readline().decode().strip()}"
        server.terminate()


def test_it_can_make_a_virtual_environment(customer):
    customer.finish("plug_in")
    assert "plug-in 0" in customer.text("console-output.log")


def test_output_goes_to_a_log_of_bounded_size(customer):
    customer.finish("talk")
    assert sorted(customer.text("console-output.log").splitlines()) == ["native", "█ 50% ''", "█ worker"]

    customer.finish("flood")
    assert "last line" in customer.text("console-output*")
    assert len(customer.text("console-output*")) <= 2 * LIMIT


def test_with_no_desktop_an_exception_and_a_crash_leave_reports_and_block_nothing(customer):
    customer.finish("load_settings")
    assert re.search(r"app: viewer.*in load_settings.*größe", customer.text("error-*.log"), re.DOTALL)

    customer.finish("crash")
    report = customer.text("run-*.log")
    assert re.search(r'app\.py", line \d+ in crash', report)
    assert re.search(r"^exception: 0xc0000005 at 0x\w+, reading 0x0{16}$", report, re.MULTILINE)
    assert re.search(r"native frames:\n  \S*ucrtbase\.dll\+0x\w+ \w{8}-\w+\n  kernel32\.dll", report, re.IGNORECASE)


def test_a_console_command_says_where_its_crash_log_is(customer):
    tool = customer.wine(customer.folder / "tool.exe", "abort")

    assert "viewer crashed. The crash log is C:" in tool.communicate(timeout=120)[1]
    assert "Fatal Python error: Aborted" in customer.text("run-*.log")


def test_on_a_desktop_a_dialog_waits_for_the_user(display, built, tmp_path):
    """In a session of its own, since Wine chooses its display as it starts."""
    emulator = Wine()
    emulator.prepare()
    variables = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "TMPDIR": str(tmp_path), "DISPLAY": display}
    variables |= emulator.new_prefix(tmp_path / "prefix", has_display=True)
    silent = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)

    with emulator.serving(variables):
        for job, status in (("load_settings", 1), ("crash", 5)):
            command = [emulator.loader, "start", "/wait", "/unix", built / "viewer.exe", job]
            app = subprocess.Popen(command, env=variables, **silent)
            search = ["xdotool", "search", "--sync", "--onlyvisible", "--name", "^viewer$"]
            subprocess.run(search, env=variables, check=True, timeout=120, **silent)
            time.sleep(1)
            assert app.poll() is None

            subprocess.run([*search, "windowfocus", "mousemove", "--window", "%1", "9", "9"], env=variables, **silent)
            subprocess.run(["xdotool", "key", "Return"], env=variables, check=True)
            assert app.wait(timeout=60) == status
