"""`init -- COMMAND` in the Python of the tests. On Windows it runs in a copy, and only Python tells of the files."""

import os
import socket
import sys

import tomli

from freezer.base.progress import Progress
from freezer.init.learn import lifetime
from freezer.init.learn.watching import Invocation
from freezer.workflows.init import init_from_run

SCRIPT = """
import os, sys
os.makedirs("results", exist_ok=True)
with open("draft", "w") as file: file.write("done")
os.replace("draft", "results/last.txt")
print("score", int(open("tables/size.txt").read()) * int(open(sys.argv[1]).read()))
"""
SERVER = """
import http.server, sys
http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), http.server.SimpleHTTPRequestHandler).serve_forever()
"""


def learn(folder, files, *arguments):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    result = init_from_run(folder, Invocation((sys.executable, "app.py", *arguments), os.environ), Progress())
    return tomli.loads(result.text), result.notes


def test_a_script(folder):
    files = {"app.py": SCRIPT, "tables/size.txt": "3", "in.txt": "2", ".gitignore": "tables"}
    recipe, notes = learn(folder, files, "in.txt")
    expected = {"stdout-contains": "score 6", "files": ["in.txt"], "creates": ["results/last.txt"]}
    assert recipe["smoke"] == [{"name": "run", "args": ["in.txt"], **expected}]
    assert (recipe["data"], len(notes)) == ([{"source": "tables/size.txt"}], 1)
    assert not (folder / "results").exists()


def test_a_server(folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    recipe, _ = learn(folder, {"app.py": SERVER, "index.html": "<title>Prices</title>"}, str(port))
    assert recipe["smoke"][0]["url-contains"] == "<title>Prices"


def test_a_service_that_rests(folder, monkeypatch):
    monkeypatch.setattr(lifetime, "_SERVICE_RESTS", 1)
    recipe, _ = learn(folder, {"app.py": "import time\nprint('ready')\ntime.sleep(120)"})
    assert "stays-up" in recipe["smoke"][0]
