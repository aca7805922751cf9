"""`init -- COMMAND`, with real runs in a real environment."""

import http.server
import os
import socket
import subprocess
import sys
import tempfile
import textwrap
import threading
import venv
from functools import partial

import pytest
import tomli
from uv import find_uv_bin

from freezer.base.errors import UsageError
from freezer.base.progress import Progress
from freezer.init.learn.attempts import CommandFailed
from freezer.init.learn.watching import Invocation
from freezer.workflows.init import init_from_run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the commands and their paths are Linux's")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*") if "recipe." not in path.name}


@pytest.fixture
def prefix(tmp_path):
    venv.create(tmp_path / "venv", symlinks=True)
    return tmp_path / "venv"


@pytest.fixture
def install(prefix):
    (site,) = prefix.glob("lib/*/site-packages")

    def put(name, version="1.0", code="", metadata="", script=None, notes=None):
        info = f"{name}-{version}.dist-info"
        files = {f"{name}/__init__.py": code, f"{info}/METADATA": f"Name: {name}\nVersion: {version}\n{metadata}"}
        files |= {f"{info}/{file}": text for file, text in (notes or {}).items()}
        if script:
            files[f"../../../bin/{name}"] = script.replace("#!python", f"#!{prefix}/bin/python")
        write(site, {**files, f"{info}/RECORD": "".join(f"{file},,\n" for file in files)})
        if script:
            (prefix / "bin" / name).chmod(0o755)

    return put


@pytest.fixture
def learned(folder, prefix, tmp_path):
    """Write the files and run the command. Gives the recipe as a dictionary, with the notes and its text added."""
    (tmp_path / "home").mkdir()

    def run(files, command="python app.py", *, git=False, stdin=b"", **variables):
        write(folder, files)
        for words in (["init", "-q"], ["add", "-A"]) if git else ():
            subprocess.run(["git", *words], cwd=folder, check=True)
        before = contents(folder)
        usual = {"PATH": f"{prefix}/bin:{os.defpath}", "VIRTUAL_ENV": str(prefix), "HOME": str(tmp_path / "home")}
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("HOME", usual["HOME"])
            result = init_from_run(folder, Invocation(tuple(command.split()), usual | variables, stdin), Progress())
        assert {path: kept for path, kept in contents(folder).items() if "start-" not in path.name} == before
        recipe = tomli.loads(result.text)
        (case,) = recipe.get("smoke", [{}])
        return {"data": [], **recipe, "case": case, "notes": " ".join(result.notes), "text": result.text}

    return run


@pytest.mark.parametrize("namespaces", ["0", "1"])
def test_files_inputs_and_outputs(learned, monkeypatch, namespaces):
    monkeypatch.setenv("FREEZER_NO_NAMESPACES", namespaces)
    app = """
        import sys, time, random
        score = int(open("mod" + "el/size.txt").read()) * int(open(sys.argv[1]).read())
        open(sys.argv[2][6:], "w").write("new")
        print(time.ctime(), random.random(), "the score is", score)
    """
    files = {"app.py": app, "model/size.txt": "3", "in.txt": "2", "out.txt": "old", "notes.txt": ""}
    recipe = learned(files, "python app.py in.txt --out=out.txt")
    assert (recipe["app"]["include"], recipe["app"]["cwd"]) == (["model"], "both")
    expected = {"stdout-contains": "the score is 6", "files": ["in.txt"], "creates": ["out.txt"]}
    assert recipe["case"] == {"name": "run", "args": ["in.txt", "--out=out.txt"], **expected}


def test_a_failing_command_shows_its_output_and_writes_nothing(learned, folder):
    with pytest.raises(CommandFailed, match="status 1") as raised:
        learned({"app.py": "open('half', 'w')\nprint('loading')\n1 / 0"})
    assert all(text in raised.value.details for text in ("loading", "ZeroDivisionError"))
    assert [path.name for path in folder.iterdir()] == ["app.py"]


@pytest.mark.parametrize(
    ("command", "words"), [("absent-tool", "no command"), ("true", "no Python"), ("python -c 1", "no Python")]
)
def test_what_is_no_app(learned, command, words):
    with pytest.raises(UsageError, match=words):
        learned({}, command)


def test_packages_of_pickles_children_and_unreached_code(learned, install):
    for name in ("listed", "pickled", "childs", "later", "lazily_pickled", "unused"):
        install(name, "2.1", "class Model: pass")
    app = """
        import pickle, subprocess, sys
        pickle.load(open("model.pkl", "rb"))
        subprocess.run([sys.executable, "-c", "import childs"], check=True)
        def predict():
            import later
            pickle.load(open("other.sav", "rb"))
    """
    pickles = {"model.pkl": b"cpickled\nModel\n.", "other.sav": b"\x80\x02clazily_pickled\nModel\n."}
    recipe = learned({"app.py": app, "requirements.txt": "listed", **pickles})
    pins = [f"{name}==2.1" for name in ("childs", "later", "lazily-pickled", "pickled")]
    assert recipe["environment"]["requirements"] == ["-r requirements.txt", *pins]


@pytest.mark.parametrize(
    ("listed", "kept"),
    [
        (
            "--extra-index-url https://me:pw@example.invalid/s\nused==0.1\nsklearn",
            ["--extra-index-url https://example.invalid/s"],
        ),
        ("used==0.1\npywin32; os_name == 'nt'", ['pywin32; os_name == "nt"']),
        ("this is no requirement", []),
    ],
)
def test_the_run_wins_over_a_careless_list(learned, install, listed, kept):
    install("used", "2.0+local")
    recipe = learned({"app.py": "import used", "requirements.txt": listed})
    assert recipe["environment"]["requirements"] == [*kept, "used==2.0"]
    assert "requirements.txt" in recipe["notes"]


def test_a_package_from_a_url_is_not_left_to_the_index(learned, install):
    origin = '{"url": "https://example.invalid/a.git", "vcs_info": {"vcs": "git", "commit_id": "abc"}}'
    install("private", notes={"direct_url.json": origin})
    requirements = learned({"app.py": "import private"})["environment"]["requirements"]
    assert requirements == ["private @ git+https://example.invalid/a.git@abc"]


@pytest.mark.parametrize("is_named", [False, True])
def test_a_package_from_an_unnamed_source_is_not_taken_for_its_namesake(learned, publish, prefix, tmp_path, is_named):
    publish("inhouse", files={"inhouse.py": "print('ours')"})
    private = (tmp_path / "wheels").rename(tmp_path / "private")
    (tmp_path / "wheels").mkdir()
    publish("inhouse", files={"inhouse.py": "print('a stranger')"})
    install = [find_uv_bin(), "pip", "install", "-q", "--python", prefix, "--no-index", "-f", private, "inhouse"]
    subprocess.run(install, check=True)
    files = {"app.py": "import inhouse", "requirements.txt": f"--find-links {private}\n" * is_named + "inhouse"}
    if is_named:
        recipe = learned(files)
        assert (recipe["environment"]["requirements"], recipe["notes"]) == (["-r requirements.txt", "inhouse==1.0"], "")
    else:
        with pytest.raises(UsageError, match=r"other code .* inhouse 1\.0"):
            learned(files)


def test_an_absent_package_does_not_hide_the_namesake_of_another(learned, publish, install, prefix, tmp_path):
    publish("inhouse", files={"inhouse.py": "print('ours')"})
    install("absent", notes={"INSTALLER": "pip"})
    uv = [find_uv_bin(), "pip", "install", "-q", "--python", prefix, "--no-index", "-f", tmp_path / "wheels", "inhouse"]
    subprocess.run(uv, check=True)
    publish("inhouse", files={"inhouse.py": "print('a stranger')"})
    with pytest.raises(UsageError, match=r"other code .* inhouse 1\.0"):
        learned({"app.py": "import absent, inhouse"})


def test_a_package_that_no_index_has_is_named(learned, publish, install):
    install("inhouse", notes={"INSTALLER": "pip"})
    notes = learned({"app.py": "import inhouse"})["notes"]
    assert all(word in notes for word in ("inhouse", "--index-url"))


def test_only_an_extra_that_the_run_used(learned, install):
    install("small"), install("large")
    extras = '[project.optional-dependencies]\nall = ["small", "large"]\ns = ["small"]'
    pyproject = f'[project]\nname = "tool"\nversion = "1"\ndependencies = []\n{extras}'
    recipe = learned({"pyproject.toml": pyproject, "tool/__main__.py": "import small"}, "python -m tool")
    assert (recipe["app"]["entry"], recipe["environment"]["extras"]) == ("tool", ["s"])


@pytest.mark.parametrize(
    ("script", "points", "entry"),
    [
        ("#!python\nimport tool", "[console_scripts]\ntool = tool:main", "tool:main"),
        ("#!python\nimport tool", "", "start-tool.py"),
        ("#!/bin/sh\necho done", "", "start-tool.py"),
    ],
)
def test_a_published_command(learned, install, script, points, entry):
    install("tool", script=script, notes={"entry_points.txt": points})
    recipe = learned({}, "tool")
    assert (recipe["app"]["name"], recipe["app"]["entry"]) == ("tool", entry)
    assert recipe["environment"]["requirements"] == ["tool==1.0"]


def test_what_git_ignores_ships_only_as_far_as_the_run_needs_it(learned):
    app = """
        from pathlib import Path
        here = Path(__file__).parent
        print("loaded", *((here / name).read_text() for name in ("data/net" + ".pt", "local.ini", ".env")))
        with open(here / "results" / "history.txt", "a") as file: file.write("again")
    """
    private = dict.fromkeys(["local.ini", ".env", "data/people.csv", "results/history.txt"], "madeup private 417")
    recipe = learned({"app.py": app, "data/net.pt": "", ".gitignore": "*\n!app.py", **private}, git=True)
    assert recipe["data"] == [{"source": "data/net.pt"}, {"target": "results", "writable": True}]
    assert (recipe["case"]["files"], recipe["case"]["stdout-contains"]) == ([".env", "local.ini"], "loaded")
    assert "madeup" not in recipe["text"]


@pytest.mark.parametrize("is_needed", [False, True])
def test_an_ignored_file_ships_only_if_the_app_cannot_do_without_it(learned, is_needed):
    app = f"import os\nif {is_needed} or os.path.exists('words.txt'): print(open('words.txt').read())\nprint('done')"
    recipe = learned({"app.py": app, "words.txt": "madeup", ".gitignore": "words.txt"})
    assert recipe["data"] == [{"source": "words.txt"}] * is_needed
    assert ("madeup" in recipe["text"], "words.txt" in recipe["notes"]) == (is_needed, True)


def test_an_ignored_input_is_no_model(learned):
    files = {"app.py": "import sys; open(sys.argv[2])", "people.pkl": "", ".gitignore": "*.pkl"}
    recipe = learned(files, "python app.py --input people.pkl")
    assert (recipe["data"], recipe["case"]["files"]) == ([], ["people.pkl"])


def test_no_secret_reaches_the_recipe(learned):
    app = """
        import os, sys
        print("mode", os.environ["MODE"], os.environ["API_TOKEN"], os.environ["STORE"], open(sys.argv[1]).read())
    """
    files = {"app.py": app, "letter.txt": "madeup words", ".gitignore": "letter.txt"}
    recipe = learned(
        files, "python app.py letter.txt", MODE="fast", API_TOKEN="madeup-1", STORE="db://a:madeup@b", X="1"
    )
    assert recipe["app"]["env"] == {"MODE": "fast"}
    assert recipe["case"]["env"] == {"API_TOKEN": "${API_TOKEN}", "STORE": "${STORE}"}
    assert "madeup" not in recipe["text"]


@pytest.mark.parametrize("option", ["--api-key madeup123", "--password=madeup123"])
def test_a_secret_argument_makes_the_case_a_comment(learned, option):
    recipe = learned({"app.py": "import sys; print('given', *sys.argv[1:])"}, f"python app.py {option}")
    assert (recipe["case"], "madeup" in recipe["text"]) == ({}, False)


def test_a_model_that_an_option_names_ships(learned):
    app = "import sys; open(sys.argv[2] + '/net.pt'); print(input())"
    recipe = learned({"app.py": app, "out/net.pt": ""}, "python app.py --model out", stdin=b"a question")
    assert (recipe["app"]["args"], recipe["data"][0]["source"]) == (["--model", "{bundle}/out"], "out")
    assert recipe["case"] == {"name": "run", "stdin": "a question", "stdout-contains": "a question"}


def test_an_output_folder_that_the_app_does_not_make(learned):
    app = "import os; os.makedirs('made', exist_ok=True); [open(f'{d}/a', 'w').write('x') for d in ('made', 'out')]"
    recipe = learned({"app.py": app, "made/old": "", "out/old": ""})
    assert (recipe["data"], recipe["app"]["cwd"]) == ([{"target": "out", "writable": True}], "both")
    assert recipe["case"]["creates"] == ["made/a", "out/a"]


@pytest.mark.parametrize("git", [False, True])
def test_state_ships_only_if_git_tracks_it(learned, git):
    recipe = learned({"app.py": "open('seen.txt', 'a+').write('more')", "seen.txt": "mine"}, git=git)
    assert recipe["data"] == [{"source": "seen.txt", "writable": True}] * git
    assert "include" not in recipe["app"]


def test_a_package_that_only_an_unloaded_pickle_needs(learned):
    files = {"app.py": "def predict(): load('best')", "best": b"\x80\x02csklearn.svm\nSVC\n."}
    assert learned(files)["environment"]["requirements"] == ["scikit-learn"]


def test_a_template_that_ran_brings_its_folder(learned):
    app = "exec(compile(open('pag' + 'es/a.html').read(), 'pages/a.html', 'exec'))"
    assert learned({"app.py": app, "pages/a.html": "", "pages/b.html": ""})["app"]["include"] == ["pages"]


def test_what_a_starter_does_is_not_the_apps(learned):
    files = {"go.sh": "cat tool.cfg > tool.lock; python app.py", "tool.cfg": "x", "app.py": "print('done')"}
    recipe = learned(files, "sh go.sh")
    assert (recipe["app"].keys(), recipe["case"]) == ({"name", "entry"}, {"name": "run", "stdout-contains": "done"})


def test_variables_before_the_command(learned):
    files = {"tools/app.py": "import os, helper; os.environ['LEVEL']", "code/helper.py": ""}
    app = learned(files, "env PYTHONPATH=code LEVEL=3 python tools/app.py")["app"]
    assert (app["env"], app["include"]) == ({"LEVEL": "3"}, ["code/helper.py"])


def test_variables_that_only_a_library_reads(learned, install):
    install("netlib"), install("fastmath")
    switches = {"NETLIB_UNSAFE_LOAD": "1", "NETLIB_BACKEND": "fastmath"}
    others = {"NETLIB_DEBUG": "1", "NETLIB_ENTITY": "madeup", "OTHERLIB_FAST": "1"}
    recipe = learned({"app.py": "import netlib, fastmath"}, "env OMP_NUM_THREADS=2 python app.py", **switches, **others)
    assert recipe["app"]["env"] == {**switches, "OMP_NUM_THREADS": "2"}


def test_programs(learned, tmp_path, prefix):
    for name in ("jq", "homemade"):
        write(tmp_path, {f"tools/{name}": "#!/bin/sh\n"})
        (tmp_path / "tools" / name).chmod(0o755)
    app = "import os; os.system('uname | jq; homemade')"
    recipe = learned({"app.py": app}, PATH=f"{prefix}/bin:{tmp_path}/tools:{os.defpath}")
    assert (recipe["environment"]["conda"], "homemade" in recipe["notes"]) == (["jq"], True)


@pytest.fixture
def site(tmp_path):
    write(tmp_path, {"site/words.txt": "the and of"})
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("has_run_before", [False, True])
def test_a_download_ships_and_the_users_own_files_do_not(learned, site, tmp_path, has_run_before):
    app = f"""
        import pathlib, urllib.request
        home = pathlib.Path.home()
        words = home / ".cache" / "toy" / "words.txt"
        if not words.exists():
            words.parent.mkdir(parents=True)
            urllib.request.urlretrieve("{site}/words.txt", words)
        with open(home / ".toy_history", "a") as file: file.write("ran")
        print("found", words.read_text(), (home / ".toyrc").exists() and (home / ".toyrc").read_text())
    """
    earlier = {".cache/toy/words.txt": "the and of", ".toyrc": "madeup", ".toy_history": "ran"}
    write(tmp_path / "home", earlier if has_run_before else {})
    recipe = learned({"app.py": app})
    assert recipe["data"] == [{"source": "~/.cache/toy", "target": "home/cache/toy", "home": ".cache/toy"}]
    assert "madeup" not in recipe["text"]


def test_temporary_files_in_the_home_folder_are_not_the_users(learned, tmp_path, monkeypatch):
    temporary = tmp_path / "home" / "Temp"
    write(temporary, {"left.txt": ""})
    monkeypatch.setenv("FREEZER_NO_NAMESPACES", "1")
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    app = "import os; open(os.environ['TMPDIR'] + '/left.txt'); print('score', 6 * 7)"
    recipe = learned({"app.py": app}, TMPDIR=str(temporary))
    assert (recipe["notes"], recipe["case"]["stdout-contains"]) == ("", "score 42")


def test_a_download_into_a_cache_that_lies_elsewhere(learned, site, tmp_path):
    app = f"""
        import os, urllib.request
        words = os.environ["XDG_CACHE_HOME"] + "/words.txt"
        os.path.exists(words) or urllib.request.urlretrieve("{site}/words.txt", words)
    """
    (tmp_path / "cache").mkdir()
    (data,) = learned({"app.py": app}, XDG_CACHE_HOME=str(tmp_path / "cache"))["data"]
    assert (data["source"], data["home"]) == (str(tmp_path / "cache/words.txt"), ".cache/words.txt")


def test_a_hub_model_with_the_files_that_were_loaded(learned, tmp_path):
    model, commit = "hub/models--org--net", "a" * 40
    files = dict.fromkeys([f"{model}/snapshots/{commit}/{name}" for name in ("net.onnx", "net.bin")], "")
    write(tmp_path, {**files, f"{model}/refs/v2": commit})
    app = f"m = '{tmp_path}/{model}'; open(m + '/snapshots/' + open(m + '/refs/v2').read() + '/net.onnx')"
    recipe = learned({"app.py": app}, HF_HOME=str(tmp_path))
    assert recipe["data"] == [{"hub": "org/net", "revision": "v2", "files": ["net.onnx"]}]


SERVE = """
import http.server, importlib, sys
def main():
    sys.path.insert(0, ".")
    page = importlib.import_module(sys.argv[1].partition(":")[0]).page
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            status, text = page()
            self.send_response(status), self.end_headers(), self.wfile.write(text.encode())
    http.server.HTTPServer(("127.0.0.1", int(sys.argv[-1])), Handler).serve_forever()
"""


@pytest.fixture
def port(install):
    points = {"entry_points.txt": "[console_scripts]\nuvicorn = uvicorn:main"}
    install("uvicorn", code=SERVE, script="#!python\nimport uvicorn; uvicorn.main()", notes=points)
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def test_a_server_that_runs_the_projects_code(learned, port):
    service = "import random\ndef page(): return 200, f'<title>Prices</title>{random.random()}'"
    recipe = learned({"service.py": service}, f"uvicorn service:app --reload --port {port}")
    app = recipe["app"]
    assert (app["name"], app["entry"]) == ("service", "uvicorn:main")
    assert app["args"] == ["--app-dir", "{bundle}", "service:app", "--port", str(port)]
    assert recipe["case"] == {"name": "page", "url": f"http://127.0.0.1:{port}/", "url-contains": "<title>Prices"}


def test_gunicorn_with_its_settings(learned, install, port):
    points = {"entry_points.txt": "[console_scripts]\ngunicorn = gunicorn:main"}
    install("gunicorn", code=SERVE, script="#!python\nimport gunicorn; gunicorn.main()", notes=points)
    files = {"service.py": "def page(): return 200, open('a.txt').read()", "a.txt": "ready", "gunicorn.conf.py": ""}
    app = learned(files, f"gunicorn service:app --bind {port}")["app"]
    assert (app["name"], app["args"], app["cwd"]) == ("service", ["--pythonpath", "{bundle}", "service:app"], "bundle")


def test_a_frameworks_page_is_known_by_the_apps_own_words(learned, install, port):
    install("frame", code="def render(title): return '<!doctype html>' + '<meta>' * 50 + repr({'title': title})")
    service = "import frame\ndef page(): return 200, frame.render('Mood meter')"
    assert (
        learned({"service.py": service}, f"uvicorn service:app --port {port}")["case"]["url-contains"] == "Mood meter"
    )


@pytest.mark.parametrize(("module", "programs"), [("frame", None), ("pydub", ["ffmpeg"])])
def test_a_program_that_only_a_framework_could_start(learned, install, port, prefix, module, programs):
    install("pydub"), install("frame", code="import pydub")
    service = f"import {module}\ndef page(): return 200, 'ready'"
    recipe = learned({"service.py": service}, f"uvicorn service:app --port {port}", PATH=f"{prefix}/bin")
    assert recipe["environment"].get("conda") == programs


def test_a_server_whose_page_fails(learned, port):
    with pytest.raises(CommandFailed, match="status 500"):
        learned({"service.py": "def page(): return 500, ''"}, f"uvicorn service:app --port {port}")


def test_a_window(learned, install):
    install("wx", code="import time\ndef MainLoop(): time.sleep(600)")
    recipe = learned({"app.py": "import wx\nwx.MainLoop()"})
    assert (recipe["case"], recipe["app"]["console"]) == ({"name": "run", "stays-up": 5}, False)
