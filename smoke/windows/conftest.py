import pytest

from smoke.projects import CHECKOUT


@pytest.fixture(scope="session")
def plain_lock() -> bytes:
    """Resolving the backends again takes minutes under Wine."""
    return (CHECKOUT / "recipes/hello/recipe.lock").read_bytes()
