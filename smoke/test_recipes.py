"""The recipes that ship, built as their comments say."""

from smoke.projects import Project, printed


def test_hello(project: Project, backend: str) -> None:
    bundle = project.copy("recipes/hello").build("--backend", backend)
    assert bundle.manifest["backend"] == backend
    assert printed(bundle.run_bare("bare root")) == "Hello, bare root!\n"
    assert (project.folder / "recipe.lock").is_file()
