"""Real freezes. They use the user's own cache, so a second run is quick."""

from pathlib import Path

import pytest

pytest.register_assert_rewrite("smoke.projects")

from smoke.projects import BACKENDS, Project  # noqa: E402


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "slow: takes minutes or gigabytes, so CI leaves it out")


@pytest.fixture
def project(tmp_path: Path) -> Project:
    folder = tmp_path / "project"
    folder.mkdir()
    return Project(folder)


@pytest.fixture(params=BACKENDS, scope="module")
def backend(request: pytest.FixtureRequest) -> str:
    return request.param
