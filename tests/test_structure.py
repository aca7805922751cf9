"""The rules of docs/architecture.md that can be read off the tree."""

import ast
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
PACKAGE = CHECKOUT / "freezer"


def imports_of(path):
    """Also those inside functions."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_the_linter_refuses_an_import_that_leads_upwards(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "freezer", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(CHECKOUT / "pyproject.toml", tmp_path)
    (tmp_path / "freezer/base/upwards.py").write_text("import freezer.workflows.build\n")
    linter = Path(sys.executable).with_name("lint-imports")

    done = subprocess.run(
        [linter, "--no-cache"], cwd=tmp_path, env=os.environ | {"COLUMNS": "200"}, capture_output=True, text=True
    )

    assert done.returncode == 1
    assert re.search(r"freezer\.base\.upwards -> freezer\.workflows\.build", done.stdout)


def test_a_package_has_at_most_twenty_modules():
    counts = Counter(path.parent for path in PACKAGE.rglob("*.py") if path.name != "__init__.py")

    assert {folder.name: count for folder, count in counts.items() if count > 20} == {}


def test_at_most_ten_files_ask_about_the_host():
    asking = re.compile(r"\b(sys\.platform|os\.name|platform\.(system|machine)\(|host_platform|host_system)")
    paths = (path for path in PACKAGE.rglob("*.py") if not path.is_relative_to(PACKAGE / "runtime"))

    found = [path.relative_to(PACKAGE).as_posix() for path in paths if asking.search(path.read_text(encoding="utf-8"))]

    assert "target/host.py" in found and len(found) <= 10, found


def test_the_runtime_needs_only_the_standard_library():
    used = {name.partition(".")[0] for path in (PACKAGE / "runtime").glob("*.py") for name in imports_of(path)}

    assert used - sys.stdlib_module_names == set()
