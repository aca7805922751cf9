"""Data beside the executable, and what a rebuild does to it."""

import json
from pathlib import Path

import pytest

from smoke.projects import BARE_HOME, Bundle, Project, printed

pytestmark = pytest.mark.usefixtures("prelocked")

APP = '[app]\nname = "store"\nentry = "app.py"\n'


def inodes(bundle: Bundle, layer: str) -> dict[str, int]:
    files = bundle.manifest["files"]
    return {place: (bundle.folder / place).stat().st_ino for place in files if files[place]["layer"] == layer}


def test_copied_data(project: Project, tmp_path: Path) -> None:
    (tmp_path / "vocabulary.txt").write_text("words")
    bundle = project.write(
        {
            "assets/wéights 1.bin": "weights",
            "assets/empty/": "",
            "extra/more.txt": "more",
            "seeds/log.txt": "first\n",
            "app.py": """
                import json, os, pathlib
                here = pathlib.Path(__file__).parent
                with open(here / "assets/state/log.txt", "a") as log:
                    log.write("ran\\n")
                (here / "out/result").write_text("done")
                places = ["assets/wéights 1.bin", "assets/deep/more.txt", "text/v.txt", "assets/state/log.txt"]
                texts = [(here / place).read_text() for place in places]
                print(json.dumps([*texts, os.listdir(here / "assets/empty"), os.environ["ASSETS"]]))
            """,
            "recipe.toml": APP
            + """
                [[data]]
                source = "assets"
                env = "ASSETS"
                [[data]]
                source = "extra"
                target = "assets/deep"
                [[data]]
                source = "seeds"
                target = "assets/state"
                writable = true
                [[data]]
                source = "../vocabulary.txt"
                target = "text/v.txt"
                [[data]]
                source = "out"
                writable = true
                [[smoke]]
                creates = ["out/result"]
            """,
        }
    ).build()
    seen = json.loads(printed(bundle.run_bare(writable=["assets/state", "out"])))
    assert seen == ["weights", "more", "words", "first\nran\n", [], f"{BARE_HOME}/assets"]
    assert json.loads(printed(bundle.run(env={"ASSETS": str(tmp_path)})))[-1] == str(tmp_path)
    assert (project.folder / "seeds/log.txt").read_text() == "first\n"
    assert not (project.folder / "out").exists()
    assert (project.folder / "extra/more.txt").stat().st_nlink == 1


def test_linked_and_external_data(project: Project) -> None:
    bundle = project.write(
        {
            "live/a.txt": "before",
            "huge/b.txt": "outside",
            "app.py": """
                import os, pathlib
                here = pathlib.Path(__file__).parent
                print((here / "live/a.txt").read_text(), pathlib.Path(os.environ["HUGE"], "b.txt").read_text())
            """,
            "recipe.toml": APP
            + """
                [[data]]
                source = "live"
                mode = "link"
                [[data]]
                source = "huge"
                mode = "external"
                env = "HUGE"
            """,
        }
    ).build("--no-smoke")
    project.write({"live/a.txt": "after"})
    assert printed(bundle.run(env={"HUGE": str(project.folder / "huge")})) == "after outside\n"
    assert not (bundle.folder / "huge").exists()
    unset = bundle.run()
    assert unset.returncode != 0
    assert "Set HUGE" in unset.stderr
    assert "Traceback" not in unset.stderr


def test_a_rebuild_remakes_only_what_changed_and_keeps_the_apps_outputs(project: Project) -> None:
    wheel = project.wheel("library", {"library.py": "VALUE = 5"})
    app = """
        import library, pathlib
        pathlib.Path("out/runs").mkdir(exist_ok=True)
        pathlib.Path("out/runs/{0}").write_text("result")
        pathlib.Path("out/count").write_text(pathlib.Path("out/count").read_text() + "+")
        pathlib.Path("stray.log").touch()
        print("{0}", library.VALUE, pathlib.Path("assets/changed").read_text())
    """
    recipe = f"""
        cwd = "bundle"
        [environment]
        requirements = ["{wheel}"]
        [[data]]
        source = "assets"
        [[data]]
        source = "out"
        writable = true
    """
    files = {"assets/same": "same", "assets/changed": "old", "assets/gone": "", "out/count": "0"}
    bundle = project.write({"app.py": app.format("first"), "recipe.toml": APP + recipe, **files}).build()
    assert printed(bundle.run()) == "first 5 old\n"
    dependencies, data = inodes(bundle, "dependencies"), inodes(bundle, "data")

    (project.folder / "assets/gone").unlink()
    project.write({"app.py": app.format("second"), "assets/changed": "new"}).build()
    assert any(place.endswith("/library.py") for place in dependencies)
    assert inodes(bundle, "dependencies") == dependencies
    assert inodes(bundle, "data")["assets/same"] == data["assets/same"]
    assert not (bundle.folder / "assets/gone").exists()
    assert (bundle.folder / "stray.log").exists()
    assert printed(bundle.run()) == "second 5 new\n"
    assert (bundle.folder / "out/count").read_text() == "0++"
    assert sorted(path.name for path in (bundle.folder / "out/runs").iterdir()) == ["first", "second"]
