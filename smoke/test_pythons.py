"""An app's Python need not be freezer's."""

import pytest

from smoke.projects import printed

APP = """
    import atexit, multiprocessing, os, sqlite3, ssl, sys
    from library import fail

    def version(_):
        return sys.version_info[:2]

    def goodbye():
        print("goodbye")

    if __name__ == "__main__":
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(*pool.map(version, [0])[0], os.path.dirname(sys.argv[0]) == os.path.dirname(__file__))
        atexit.register(goodbye)
        sys.exit(fail() if sys.argv[1:] else 0)
"""


@pytest.mark.slow
@pytest.mark.parametrize("minor", [10, 12, 13])
def test_every_supported_python(project, backend, minor):
    wheel = project.wheel("sympy", {"library.py": "def fail():\n    return 1 / 0  # the line\n"})
    environment = f"environment = {{ python = '3.{minor}', requirements = ['{wheel}'] }}"
    project.write({"app.py": APP, "recipe.toml": f"app = {{ name = 'app', entry = 'app.py' }}\n{environment}"})

    bundle = project.build("--backend", backend)

    assert printed(bundle.run_bare()) == f"3 {minor} True\ngoodbye\n"
    assert "# the line" in bundle.run_bare("fail").stderr
