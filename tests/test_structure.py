"""The rules of docs/architecture.md that can be read off the imports."""

import ast
import graphlib
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "freezer"


def imports_of(path):
    """Also those inside functions."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def parts_used_by_each_part(package):
    graph = {}
    for path in package.rglob("*.py"):
        part = path.relative_to(package).parts[0].removesuffix(".py")
        used = {name.split(".")[1] for name in imports_of(path) if name.startswith(f"{package.name}.")}
        graph.setdefault(part, set()).update(used - {part})
    return graph


def test_no_part_imports_itself_through_others():
    order = list(graphlib.TopologicalSorter(parts_used_by_each_part(PACKAGE)).static_order())

    assert order.index("manifest") < order.index("workflows") < order.index("cli")


def test_a_cycle_would_be_seen(tmp_path):
    (tmp_path / "a.py").write_text(f"def f():\n    from {tmp_path.name} import b")
    (tmp_path / "b.py").write_text(f"import {tmp_path.name}.a")

    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(parts_used_by_each_part(tmp_path)).prepare()


def test_the_runtime_needs_only_the_standard_library():
    used = {name.partition(".")[0] for path in (PACKAGE / "runtime").glob("*.py") for name in imports_of(path)}

    assert used - sys.stdlib_module_names == set()
