"""freezer smoke"""

from pathlib import Path

import click

from freezer.cli.options import PATH, reporting
from freezer.progress import Progress
from freezer.report.model import Report


@click.command("smoke")
@click.argument("path", type=PATH)
@click.option("--case", metavar="NAME", help="Run only this case.")
@reporting
def command(path: Path, case: str | None, progress: Progress) -> Report:
    """Test a bundle, or every bundle in a folder."""
    from freezer.report.cases import smoke_report
    from freezer.workflows.smoke import SmokeOptions, smoke

    return smoke_report(smoke(path, SmokeOptions(case=case), progress))
