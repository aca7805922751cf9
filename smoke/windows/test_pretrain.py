"""The app that this project began with, on the versions that it crashed with."""

import sys

import pytest

from smoke.projects import capture, printed

REQUIREMENTS = "torch==2.0.1\ntransformers==4.30.2\nnumpy==1.23.5\ntensorboard\ntqdm\n"
# What those versions do not have yet.
OLDER = {
    "app.py": (", mmap=True", ""),
    "recipe.toml": ("model.safetensors", "pytorch_model.bin"),
}


@pytest.mark.usefixtures("prelocked")
def test_pretrain(project, backend):
    folder = project.copy("smoke/apps/pretrain").write({"requirements.txt": REQUIREMENTS}).folder
    for name, (new, old) in OLDER.items():
        project.write({name: (folder / name).read_text().replace(new, old)})
    prepare = [
        "run",
        "--no-project",
        f"--python={sys.executable}",
        "--isolated",
        "--with-requirements=requirements.txt",
    ]
    printed(capture([sys.executable, "-m", "uv", *prepare, "prepare.py"], cwd=folder))

    outcome = project.try_build("--backend", backend)

    assert [case["outcome"] for case in outcome.report["cases"]] == ["passed"], outcome
