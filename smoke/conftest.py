"""Real freezes. They use the user's own cache, so a second run is quick."""

import signal
import sys
from pathlib import Path

import pytest

pytest.register_assert_rewrite("smoke.projects")

from smoke.projects import BACKENDS, Project  # noqa: E402

collect_ignore = [] if sys.platform == "win32" else ["windows"]


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "slow: takes minutes or gigabytes, so CI leaves it out")
    # A background job ignores Ctrl-C, and the programs under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def project(tmp_path: Path) -> Project:
    folder = tmp_path / "project"
    folder.mkdir()
    return Project(folder)


@pytest.fixture(params=BACKENDS, scope="module")
def backend(request: pytest.FixtureRequest) -> str:
    return request.param


@pytest.fixture(scope="session")
def plain_lock(tmp_path_factory: pytest.TempPathFactory) -> bytes:
    hello = Project(tmp_path_factory.mktemp("hello")).copy("recipes/hello")
    assert hello.freezer("lock", "recipe.toml").status == 0
    return (hello.folder / "recipe.lock").read_bytes()


@pytest.fixture
def prelocked(project: Project, plain_lock: bytes) -> None:
    """Start the project with the lock of an app without dependencies, which saves resolving the backends again."""
    project.write({"recipe.lock": plain_lock})
