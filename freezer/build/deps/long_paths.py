"""Shortens the paths of a plan that are too long for Windows. The limit itself is in target/windows/names.py."""

import csv
import io
import os
import posixpath
from collections.abc import Mapping
from pathlib import Path

from freezer.build.plan import Plan
from freezer.target.windows.names import require_windows_names, shortened_license


def fit_for_windows(plan: Plan) -> None:
    """Move licence texts that lie too deep, and refuse any other path that Windows cannot hold."""
    moves = {path: short for path in plan.files if (short := shortened_license(path))}
    for path, short in moves.items():
        plan.files[short] = plan.files.pop(path)
    records = {path.partition(".dist-info/")[0] + ".dist-info/RECORD" for path in moves}
    for record in sorted(records & plan.files.keys()):
        _correct_record(plan, record, moves)
    require_windows_names([*plan.files, *plan.folders, *plan.links])


def _correct_record(plan: Plan, record: str, moves: Mapping[str, str]) -> None:
    file, site_packages = plan.files[record], posixpath.dirname(posixpath.dirname(record)) + "/"
    content = file.source if isinstance(file.source, bytes) else Path(file.source).read_bytes()
    corrected = io.StringIO()
    writer = csv.writer(corrected, lineterminator="\n")
    for name, *rest in filter(None, csv.reader(os.fsdecode(content).splitlines())):
        writer.writerow([moves.get(site_packages + name, name).removeprefix(site_packages), *rest])
    plan.add_bytes(record, os.fsencode(corrected.getvalue()), file.layer, file.owner)
