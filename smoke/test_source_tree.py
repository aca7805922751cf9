"""The app is the project as git sees it, however it is built, and a rebuild follows all that its backend reads."""

import os
import subprocess
import tarfile

import pytest

from smoke.projects import Project, printed

SETUPTOOLS = """
    [build-system]
    requires = ["setuptools>=64", "setuptools-scm>=8"]
    build-backend = "setuptools.build_meta"
    [project]
    name = "gauge"
    dynamic = ["version"]
    [tool.setuptools_scm]
    version_file = "src/gauge/_version.py"
"""
HATCH = """
    [build-system]
    requires = ["hatchling"]
    build-backend = "hatchling.build"
    [project]
    name = "gauge"
    version = "1"
    [tool.hatch.build.targets.wheel]
    packages = ["gauge"]
    force-include = { "../labels.txt" = "gauge/labels.txt" }
"""
KEY = "-----BEGIN OPENSSH " + "PRIVATE KEY-----\nprivate-key\n"


def add_to_git(project: Project) -> None:
    subprocess.run("git init -q && git add .", shell=True, cwd=project.folder, check=True)


def holding(folder, text: bytes) -> list[str]:
    own = (path for path in folder.rglob("*") if path.is_file() and path.stat().st_size < 1_000_000)
    return [path.name for path in own if text in path.read_bytes()]


@pytest.mark.usefixtures("prelocked")
def test_tracked_files_ship_and_nothing_private_reaches_a_release(project, tmp_path):
    app = """
        import os, pathlib, sys
        here = pathlib.Path(__file__).parent
        limit = (here / "limit.txt").read_text() if (here / "limit.txt").exists() else "none"
        print(limit, (here / "model.bin").stat().st_size, *(len(open(name).read()) for name in sys.argv[1:]))
        print(len(os.environ.get("LOGIN", "")))
    """
    recipe = """
        app = { name = "tool", entry = "app.py" }
        smoke = [{ args = ["in.txt"], files = ["in.txt"], env = { LOGIN = "made-up-1" }, stdout-contains = "0 9\\n9" }]
    """
    private = {".gitignore": "in.txt\n*.csv\ndist", "in.txt": "made-up-2", "pkg/a.csv": "made-up-3"}
    project.write({"app.py": app, "limit.txt": "7", "model.bin": bytes(6_000_000), "pkg/__init__.py": "", **private})
    add_to_git(project.write({"recipe.toml": recipe}))

    bundle = project.build()
    assert bundle.manifest["files"]["model.bin"]["layer"] == "data"
    assert project.freezer("smoke", "dist").status == 0
    assert project.freezer("release", "dist", "--format", "tar.gz").status == 0

    customer = tmp_path / "customer"
    for archive in (project.folder / "release").glob("*.tar.gz"):
        with tarfile.open(archive) as opened:
            opened.extractall(customer, filter="data")
    assert holding(customer, b"made-up-") == holding(project.folder / "release", b"made-up-") == []
    assert subprocess.check_output(customer / "tool/tool", text=True) == "7 6000000\n0\n"
    assert Project(customer).freezer("verify", "tool").status == 0


def test_a_download_of_a_project_builds_with_its_version_its_configs_and_no_secret(project):
    code = """
        import importlib.metadata, pathlib
        from gauge._version import version
        def main():
            config = pathlib.Path(__file__).parents[2] / "configs/a.txt"
            print(version, importlib.metadata.version("gauge"), config.read_text())
    """
    recipe = '[app]\nname = "gauge"\nentry = "gauge:main"\nversion = "2.5"\ninclude = ["configs"]\n'
    files = {"src/gauge/__init__.py": code, "src/gauge/key": KEY, "src/gauge/notes.csv": "private-key"}
    files |= {"configs/a.txt": "fast", ".gitignore": "*.csv\n_version.py", "pyproject.toml": SETUPTOOLS}
    bundle = project.write({**files, "recipe.toml": recipe + '[environment]\nproject = "."'}).build()
    assert printed(bundle.run()) == "2.5 2.5 fast\n"
    assert holding(bundle.folder / "src", b"private-key") == []


@pytest.mark.parametrize("environment", ['project = "lib"', 'requirements = ["./lib"]'])
def test_a_rebuild_follows_a_file_outside_the_project_and_a_mode(project, environment):
    app = """
        import os, gauge
        print(open(gauge.__path__[0] + "/labels.txt").read(), os.access(gauge.__path__[0] + "/run.sh", os.X_OK))
    """
    recipe = f'[app]\nname = "tool"\nentry = "app.py"\n[environment]\n{environment}'
    files = {"lib/pyproject.toml": HATCH, "lib/gauge/__init__.py": "", "lib/gauge/run.sh": "#!/bin/sh\n"}
    project.write({**files, "app.py": app, "labels.txt": "old", "recipe.toml": recipe})
    assert printed(project.build("--no-smoke").run()) == "old False\n"
    os.chmod(project.write({"labels.txt": "new"}).folder / "lib/gauge/run.sh", 0o755)
    assert printed(project.build("--no-smoke").run()) == "new True\n"


def test_source_stays_back_when_the_project_is_its_own_requirement(project):
    code = "import importlib.metadata\ndef main():\n    print(importlib.metadata.version('gauge'))  # made-up\n"
    recipe = '[app]\nname = "meter"\nentry = "gauge:main"\nship-source = false\n[environment]\nrequirements = ["."]'
    settings = HATCH.replace("force-include", "# ")
    bundle = project.write({"gauge/__init__.py": code, "pyproject.toml": settings, "recipe.toml": recipe}).build()
    assert printed(bundle.run()) == "1\n"
    assert holding(bundle.folder, b"# made-up") == []


@pytest.mark.slow
def test_syntax_that_is_newer_than_freezers_python_is_read(project):
    files = {
        "app.py": "import kernels\ndef first[T](items: list[T]):\n    return items[0]\nprint(first(kernels.lines()))",
        "kernels.py": "import inspect\ndef same[T](x: T):\n    return x\ndef lines():\n"
        "    return inspect.getsource(same).splitlines()",
        "recipe.toml": '[app]\nname = "tool"\nentry = "app.py"\n[environment]\npython = "3.12"',
    }
    bundle = project.write(files).build("--backend", "nuitka")
    assert (printed(bundle.run()), bundle.manifest["sources"]) == ("def same[T](x: T):\n", ["kernels"])


@pytest.mark.usefixtures("prelocked")
@pytest.mark.parametrize(
    ("path", "reading", "more"),
    [
        ("examples/a.txt", "here.glob('exam' + 'ples/*')", ""),
        ("rates.log", "here.glob('*.log')", ""),
        ("pages/README.md", "(here / 'pages').iterdir()", ""),
        ("examples/deep/a.txt", "here.glob('*/*/*.txt')", "build = { onefile = true }"),
        ("TODO.txt", "filter(Path.exists, [here / ('TO' + 'DO.txt')])", "build = { onefile = true }"),
    ],
)
def test_a_file_for_development_that_the_app_reads_if_it_is_there_fails_the_case(project, path, reading, more):
    app = f"from pathlib import Path\nhere = Path(__file__).parent\nprint('got', [p.read_text() for p in {reading}])"
    recipe = f'{more}\n[[smoke]]\nstdout-contains = "got"\n[app]\nname = "tool"\nentry = "app.py"\n'
    add_to_git(project.write({"app.py": app, "recipe.toml": recipe, path: "7", "pages/a.html": "", "README.md": ""}))

    (case,) = project.try_build().report["cases"]

    assert case["outcome"] == "failed" and f"uses {path} if it is there" in case["cause"], case
    for key in ("include", "exclude"):
        assert (project.write({"recipe.toml": f'{recipe}{key} = ["{path}"]'}).build().folder / "tool").exists()
