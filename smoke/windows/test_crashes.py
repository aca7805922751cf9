"""Real crashes in bundles for Windows, and the modules that bisection names for them."""

import sys

import pytest

from smoke.projects import capture, printed
from tests.crash.cases import CASES, TRUTHS

CHOSEN = [
    *(("pyinstaller", name) for name, truth in TRUTHS.items() if truth.get("windows")),
    *(("nuitka", name) for name in ("deep_import", "late_corruption")),
]


@pytest.mark.parametrize(("chosen", "name"), CHOSEN)
def test_known_crash(project, plain_lock, chosen, name):
    truth = TRUTHS[name]
    printed(capture([sys.executable, CASES / "make.py", CASES / name, project.folder]))
    # Name and version are in the executable, so with those of recipes/hello the backend runs once for all cases.
    recipe = (project.folder / "recipe.toml").read_text().replace(f'"{name}"', '"hello"\nversion = "1.0.0"', 1)
    bundle = project.write({"recipe.toml": recipe, "recipe.lock": plain_lock}).build("--no-smoke", "--backend", chosen)

    (case,) = project.freezer("bisect", bundle.folder, "--repeat", "40" if truth.get("repeats") else "1").report[
        "cases"
    ]

    assert case["outcome"] == truth["outcome"], case
    assert ((case["crash"] or {}).get("library") or "").partition(".")[0] == truth.get("library", ""), case
    assert set(truth["culprits"]) <= set(case["culprits"]) <= {*truth["culprits"], *truth.get("also_allowed", [])}
