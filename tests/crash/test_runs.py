"""Starting the app, its input and output, and ending every one of its processes."""

import pickle
import signal
import socket
import subprocess
import sys
import time

import psutil
import pytest

from freezer.base.errors import FreezerError
from freezer.crash.output import KEPT_BYTES
from freezer.manifest.model import Server

DAEMON = """
if os.fork() == 0:
    os.setsid()
    if os.fork() == 0:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        open('pid.new', 'w').write(str(os.getpid()))
        os.rename('pid.new', 'pid')
        time.sleep(600)
    os._exit(0)
while not os.path.exists('pid'): time.sleep(0.01)
"""
SERVER = """
import http.server
statuses = [503, 200]
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers['Content-Length']))
        self.send_response(statuses.pop(0))
        self.end_headers()
        self.wfile.write(self.headers['Content-Type'].encode() + body)
try:
    http.server.HTTPServer(('127.0.0.1', {port}), Handler).serve_forever()
except KeyboardInterrupt:
    print('stopped')
"""


def eventually(condition):
    for _ in range(1500):
        if condition():
            return True
        time.sleep(0.01)
    return False


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_streams_status_and_imports(run, tmp_path, either_way):
    (tmp_path / "input").write_text("hello")
    result = run("import json; print(input()); print('oh', file=sys.stderr); sys.exit(7)", stdin=tmp_path / "input")
    assert (result.status, result.crash, result.timed_out, result.stdout_truncated) == (7, None, False, False)
    assert (result.stdout.read_text(), result.stderr.read_text()) == ("hello\n", "oh\n")
    assert ("json.decoder", "json", True) in [(each.name, each.parent, each.finished) for each in result.imports]


def test_a_flood_of_output_keeps_its_ends(run):
    result = run("print('first')\nfor _ in range(100): print('x' * (1 << 20))\nprint('last')")
    output = result.stdout.read_bytes()
    assert result.stdout_truncated
    assert (output[:6], output[-5:]) == (b"first\n", b"last\n")
    assert len(output) < 2 * KEPT_BYTES + 100


def test_a_stopped_child_stays_stopped_until_it_is_continued(run):
    result = run("""
        child = subprocess.Popen(['sh', '-c', 'kill -STOP $$; echo second'])
        os.waitpid(child.pid, os.WUNTRACED)
        time.sleep(0.1)
        print('first', flush=True)
        child.send_signal(signal.SIGCONT)
        child.wait()
    """)
    assert result.stdout.read_text() == "first\nsecond\n"


def test_exec_from_a_thread(run):
    result = run("threading.Thread(target=os.execlp, args=('sh', 'sh', '-c', 'exit 4')).start(); time.sleep(60)")
    assert (result.status, result.crash) == (4, None)


@pytest.mark.parametrize("hangs", [False, True])
def test_no_daemon_outlives_a_run(run, bundle, either_way, hangs):
    result = run(DAEMON + "time.sleep(600)" * hangs, timeout=2 if hangs else 60)
    assert is_gone(int((bundle / "pid").read_text()))
    assert (result.crash is not None) == hangs


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_daemon_outlives_freezer(launch, bundle, either_way, number):
    code = (
        "import pickle, signal, sys, freezer.crash; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "freezer.crash.supervise(pickle.load(sys.stdin.buffer))"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as freezer:
        with freezer.stdin:
            pickle.dump(launch(DAEMON + "time.sleep(600)", timeout=600), freezer.stdin)
        assert eventually((bundle / "pid").exists)
        pids = [int((bundle / "pid").read_text()), *(each.pid for each in psutil.Process(freezer.pid).children(True))]
        freezer.send_signal(number)
    assert eventually(lambda: all(map(is_gone, pids)))


def test_a_server_is_asked_until_it_is_ready_and_then_stopped(run):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    result = run(SERVER.format(port=port), server=Server(f"http://127.0.0.1:{port}/ask", body="[1]"))
    assert (result.reply.status, result.reply.text) == (200, "application/json[1]")
    assert (result.status, result.crash, result.stdout.read_text()) == (None, None, "stopped\n")


def test_a_server_that_says_it_has_failed_is_not_waited_for(run):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    result = run(SERVER.format(port=port), server=Server(f"http://127.0.0.1:{port}/", body="broken", error="broken"))
    assert (result.reply.status, result.timed_out) == (503, False)


def test_a_missing_program_has_a_cause(run, bundle):
    with pytest.raises(FreezerError, match=r"cannot be started: .*No such file"):
        run(command=(str(bundle / "missing"),))


def test_setup_is_entered_before_the_app_starts(run):
    result = run("print(os.umask(0))", setup=0o123, enter="os.umask")
    assert result.stdout.read_text() == f"{0o123}\n"


def test_an_answer_from_a_process_that_is_not_the_apps_does_not_count(run, either_way):
    with socket.create_server(("127.0.0.1", 0)) as other:
        result = run("time.sleep(60)", server=Server(f"http://127.0.0.1:{other.getsockname()[1]}/"))
    assert (result.port_taken, result.reply, result.timed_out) == (True, None, False)


def test_a_reply_that_breaks_off_is_known_as_such(run):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    code = f"""
        import socket
        client = (server := socket.create_server(('127.0.0.1', {port}))).accept()[0]
        client.recv(4096)
        client.sendall(b'HTTP/1.1 200 OK\\r\\nContent-Length: 9\\r\\n\\r\\npong')
        client.close()
        time.sleep(60)
    """
    reply = run(code, server=Server(f"http://127.0.0.1:{port}/")).reply
    assert (reply.text, reply.complete) == ("pong", False)
