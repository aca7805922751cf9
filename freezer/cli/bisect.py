"""freezer bisect"""

from pathlib import Path

import click

from freezer.cli.options import PATH, reporting
from freezer.cli.smoke import budget_option
from freezer.progress import Progress
from freezer.report.model import Report


@click.command("bisect")
@click.argument("path", type=PATH)
@click.option("--case", metavar="NAME", help="Bisect only this case.")
@click.option(
    "--repeat",
    type=click.IntRange(min=1),
    default=10,
    metavar="N",
    show_default=True,
    help="How often to run a case in search of its crash.",
)
@budget_option
@reporting
def command(path: Path, case: str | None, repeat: int, budget: int, progress: Progress) -> Report:
    """Find the modules behind a bundle's crash or hang."""
    from freezer.report.cases import bisect_report
    from freezer.workflows.smoke import SmokeOptions, smoke

    return bisect_report(smoke(path, SmokeOptions(case=case, repeat=repeat, budget=budget), progress))
