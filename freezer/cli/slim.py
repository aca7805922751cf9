"""freezer slim"""

from pathlib import Path

import click

from freezer.base.progress import Progress
from freezer.cli.options import PATH, backend_option, dist_option, locked_option, offline_option, reporting
from freezer.report.model import Report


@click.command("slim")
@click.argument("recipe", type=PATH)
@backend_option
@dist_option
@locked_option
@offline_option
@reporting
def command(recipe: Path, backend: str | None, dist: Path, locked: bool, offline: bool, progress: Progress) -> Report:
    """Record what the smoke cases use, so that builds leave out the rest."""
    from freezer.report.slim import slim_report
    from freezer.workflows.rebuild import BuildOptions
    from freezer.workflows.slim import slim

    return slim_report(slim(recipe, BuildOptions(backend=backend, dist=dist, locked=locked, offline=offline), progress))
