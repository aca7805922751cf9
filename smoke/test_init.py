"""Recipes that `freezer init` wrote, built as they are."""

import pytest

from smoke.projects import Project, printed
from smoke.serving import fetch, free_port, running
from smoke.test_apps import prepare_data

NUITKA_LINE = r"""py -m nuitka --standalone --nofollow-import-to=tensorflow --nofollow-import-to=transformers ^
  --noinclude-numba-mode=nofollow --noinclude-unittest-mode=nofollow --module-parameter=torch-disable-jit=yes ^
  --include-data-dir=".\pretrained_tokenizer"=pretrained_tokenizer ^
  --include-data-dir=source_tokenizer=source_tokenizer --include-data-dir=model_results=model_results app.py"""


@pytest.mark.slow
@pytest.mark.usefixtures("prelocked")
def test_a_src_layout_with_a_declared_script(project: Project) -> None:
    cli = """
        from pathlib import Path

        ROOT = Path(__file__).parents[2]

        def main():
            (ROOT / "logs" / "last.txt").write_text("ran")
            print((ROOT / "assets/hello.txt").read_text(), Path(__file__).with_name("own.txt").read_text())
    """
    pyproject = '[project]\nname = "greeter"\n[project.scripts]\ngreet = "greeter.cli:main"\n'
    package = {"src/greeter/__init__.py": "", "src/greeter/cli.py": cli, "src/greeter/own.txt": "world"}
    project.write({"pyproject.toml": pyproject, "assets/hello.txt": "hello", **package})
    assert project.freezer("init").status == 0
    bundle = project.build()
    assert printed(bundle.run()) == "hello world\n"
    assert (bundle.folder.name, (bundle.folder / "logs/last.txt").read_text()) == ("greet", "ran")


@pytest.mark.slow
def test_pretrain_from_a_nuitka_line(project: Project) -> None:
    (project.copy("smoke/apps/pretrain").folder / "recipe.toml").unlink()
    prepare_data(project.folder)
    outcome = project.freezer("init", "--from-command", NUITKA_LINE)
    assert "--nofollow-import-to=transformers" in [each["flag"] for each in outcome.report["dropped"]]
    bundle = project.build()
    assert bundle.manifest["backend"] == "nuitka"
    assert printed(bundle.run_bare(writable=["model_results"])).endswith("loss fell True\nDone\n")
    assert (bundle.folder / "model_results/pretrained_model/model.safetensors").is_file()


SERVICE = """
    from pathlib import Path
    from starlette.applications import Starlette
    from starlette.responses import PlainTextResponse
    from starlette.routing import Route
    from . import words

    def home(request):
        return PlainTextResponse(words.FIRST + (Path(__file__).parents[1] / "texts/last.txt").read_text())

    app = Starlette(routes=[Route("/", home)])
"""
FLASK_APP = """
    import flask
    app = flask.Flask(__name__)

    @app.get("/")
    def home():
        return flask.render_template("home.html")
"""
FLASK = {"app.py": FLASK_APP, "templates/home.html": "hello world"}
BOARD = "import streamlit as st\nimport words\nst.write(words.FIRST, open('texts/last.txt').read())"
GRADIO = "import gradio as gr\ngr.Interface(str.upper, 'text', 'text', title='hello world').launch()"
WORDS = {"words.py": "FIRST = 'hello '", "texts/last.txt": "world"}
ASGI = {"service/main.py": SERVICE, "service/words.py": WORDS["words.py"], "texts/last.txt": "world"}
STREAMLIT_FLAGS = "--server.address 127.0.0.1 --browser.gatherUsageStats false --server.port {port}"
slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("files", "flags", "text"),
    [
        pytest.param(ASGI, "--port {port}", "hello world", id="asgi"),
        pytest.param(FLASK | {"requirements.txt": "flask"}, "--port {port}", "hello world", id="wsgi", marks=slow),
        pytest.param(
            FLASK | {"requirements.txt": "flask\ngunicorn"},
            "--bind 127.0.0.1:{port}",
            "hello",
            id="gunicorn",
            marks=slow,
        ),
        pytest.param(WORDS | {"board.py": BOARD}, STREAMLIT_FLAGS, "Streamlit", id="streamlit", marks=slow),
        pytest.param({"app.py": GRADIO}, "", "hello world", id="gradio", marks=slow),
    ],
)
def test_a_web_app_serves_from_any_folder(project: Project, files: dict[str, str], flags: str, text: str) -> None:
    assert project.write(files).freezer("init").status == 0
    bundle = project.build("--no-bisect")
    elsewhere = Project(project.folder.parent / "elsewhere").write({"app.py": "1/0", "service/__init__.py": "1/0"})
    port = free_port()
    variables = {"GRADIO_SERVER_PORT": str(port), "GRADIO_ANALYTICS_ENABLED": "False"}
    with running([bundle.executable, *flags.format(port=port).split()], elsewhere.folder, variables) as server:
        assert text in fetch(f"http://127.0.0.1:{port}/", server)


@slow
def test_a_streamlit_script_that_fails_does_not_pass(project: Project) -> None:
    assert project.write({"board.py": "import streamlit\nopen(input.__name__)"}).freezer("init").status == 0
    cases = project.try_build("--no-bisect").report["cases"]
    assert [(case["name"], case["outcome"]) for case in cases] == [("page", "passed"), ("script", "failed")]
    assert "FileNotFoundError" in cases[1]["cause"] + cases[1]["stderr"]


@slow
def test_a_published_command_by_its_name(project: Project) -> None:
    assert project.freezer("init", "pygments").status == 0
    bundle = project.write({"a.py": "pass"}).build("--no-bisect")
    assert '<span class="k">pass' in printed(bundle.run("-f", "html", str(project.folder / "a.py")))
