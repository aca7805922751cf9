"""python-dotenv and pydantic-settings find what ships beside the app."""

import pytest

from smoke.projects import Project, printed

APP = """
import os, dotenv
from pydantic_settings import BaseSettings, JsonConfigSettingsSource

class Settings(BaseSettings):
    model_config = {"env_file": ".env", "json_file": "limits.json"}
    greeting: str
    name: str

def main():
    print(Settings(), JsonConfigSettingsSource(Settings)(), dotenv.dotenv_values(".env")["NAME"])
    dotenv.load_dotenv()
    print(os.environ["NAME"])
    if os.path.basename(os.getcwd()) == "saving":
        dotenv.set_key(".env", "NAME", "saved")
        print(*dotenv.dotenv_values(".env").values())
"""
RECIPE = """
app = { name = "demo", entry = "demo_app.cli:main", ship-source = false }
environment.requirements = ["python-dotenv", "pydantic-settings"]
data = [{ source = ".env" }, { source = "limits.json" }]
"""
FILES = {
    "demo_app/__init__.py": "",
    "demo_app/cli.py": APP,
    ".env": "GREETING=hi\nNAME=ours",
    "limits.json": '{"a": 1}',
}
HIDDEN = pytest.param('backend = "nuitka"\nhide-source = true', marks=pytest.mark.slow, id="hidden")


@pytest.mark.parametrize("build", ["", pytest.param("onefile = true", marks=pytest.mark.slow), HIDDEN])
def test_settings_files_are_found_from_any_folder(project, tmp_path, build):
    bundle = project.write(FILES | {"recipe.toml": f"{RECIPE}[build]\n{build}"}).build("--no-smoke")
    customer = Project(tmp_path / "customer").write({"empty/": "", "saving/": "", "own/.env": "NAME=theirs"}).folder

    assert printed(bundle.run(cwd=customer / "empty")) == "greeting='hi' name='ours' {'a': 1} ours\nours\n"
    assert printed(bundle.run(cwd=customer / "own")) == "greeting='hi' name='theirs' {'a': 1} theirs\nours\n"
    assert printed(bundle.run(cwd=customer / "saving")).endswith("\nhi saved\n")
