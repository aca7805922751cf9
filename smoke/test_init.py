"""Recipes that `freezer init` wrote, built as they are."""

import pytest

from smoke.projects import Project, printed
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
