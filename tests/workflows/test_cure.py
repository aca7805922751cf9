"""What counts as a cure. The bundles are shell scripts that see the recipe's settings as variables."""

import os
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from freezer.base.errors import BuildError
from freezer.base.progress import Progress
from freezer.cache.store import Cache
from freezer.lock.lockfile import Lock
from freezer.manifest.model import Case
from freezer.recipe import load_recipe
from freezer.smoke.session import UnfrozenSession
from freezer.target import Target
from freezer.target.host import host_platform
from freezer.workflows.cure import find_cures, write_cures
from freezer.workflows.project import Project
from freezer.workflows.smoke import SmokeOptions, smoke
from tests.smoke.bundles import make_bundle, write

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the bundles are shell scripts")

RECIPE = '[app]\nname = "app"\nentry = "app.py"\n[[smoke]]\n'
NEEDS_SOURCE = 'case "$SOURCES" in *tool*) ;; *) exit 1;; esac'


@dataclass(frozen=True)
class ShellProject(Project):
    script: str = "true"  # what the app does when run from its sources
    app_project = None
    toolchain = SimpleNamespace(target=Target(host_platform(), "3.11"), host=host_platform())

    def unfrozen(self, app):
        return UnfrozenSession(["/bin/sh", "-c", self.script], self.recipe.folder)


def search(folder, script, *, unfrozen="true", cases=("run",), budget=600, rebuilt=lambda: None):
    write(folder / "src", {"recipe.toml": RECIPE, "app.py": "", "tool.py": ""})
    recipe = load_recipe(folder / "src/recipe.toml")
    project = ShellProject(recipe, Lock("3.11"), Cache(folder / "cache"), False, Progress(), script=unfrozen)

    def freeze(project, bundle):
        app = project.recipe.app
        settings = f"SOURCES='{' '.join(app.ship_source)}' THREADS={app.env.get('OMP_NUM_THREADS', '')}"
        make_bundle(
            bundle, f"{settings}\n{script}", *(Case(name, (name,)) for name in cases), app_modules=("app", "tool")
        )

    def trial(project, bundle):
        rebuilt()
        freeze(project, bundle)

    bundle = folder / "dist/app"
    freeze(project, bundle)
    results = find_cures(project, bundle, smoke(bundle, SmokeOptions(bisect=False), Progress()).cases, trial, budget)
    assert os.listdir(bundle.parent) == ["app"]
    assert write_cures(project, results) == bool(results[0].cure) == (recipe.path.read_text() != RECIPE)
    return results[0]


def test_the_least_that_passes_is_the_cure(tmp_path):
    result = search(tmp_path, NEEDS_SOURCE)
    assert (result.cure, result.unfrozen) == ('[app]\nship-source = ["tool"]\n', "passed")
    assert "--fix" in result.fix


def test_the_apps_own_bug_is_not_even_rebuilt(tmp_path):
    result = search(tmp_path, NEEDS_SOURCE, unfrozen="false", rebuilt=pytest.fail)
    assert (result.cure, result.unfrozen) == (None, "failed")


def test_a_cure_may_not_break_another_case(tmp_path):
    script = 'case "$1 $SOURCES" in run*tool*) ;; run* | other*tool*) exit 1;; esac'
    result = search(tmp_path, script, cases=("run", "other"))
    assert (result.cure, "'other' then does not" in result.notes[-1]) == (None, True)


def test_a_failure_that_went_away_by_itself_has_no_cure(tmp_path):
    def heal():
        make_bundle(tmp_path / "dist/app", "true", Case("run"))

    result = search(tmp_path, NEEDS_SOURCE, rebuilt=heal)
    assert (result.cure, "in some runs" in result.notes[-1]) == (None, True)


def test_a_recipe_that_cannot_be_built_is_no_cure(tmp_path):
    def refuse():
        raise BuildError("No.", "None.")

    assert search(tmp_path, NEEDS_SOURCE, rebuilt=refuse).cure is None


def test_nothing_is_tried_without_time(tmp_path):
    result = search(tmp_path, NEEDS_SOURCE, budget=0, rebuilt=pytest.fail)
    assert (result.cure, "--budget" in result.notes[-1]) == (None, True)


def test_a_crash_gets_a_workaround_although_it_happens_unfrozen_too(tmp_path):
    result = search(tmp_path, '[ "$THREADS" = 1 ] || kill -SEGV $$', unfrozen="kill -SEGV $$")
    assert result.cure.startswith('[app]\nenv.OMP_NUM_THREADS = "1"  # workaround: ')
    assert "OPENBLAS" not in result.cure
