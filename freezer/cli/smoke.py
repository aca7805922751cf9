"""freezer smoke"""

from pathlib import Path

import click

from freezer.base.progress import Progress
from freezer.bisect.model import DEFAULT_BUDGET
from freezer.cli.options import PATH, file_option, html_option, reporting
from freezer.report.model import Report

budget_option = click.option(
    "--budget",
    type=click.IntRange(min=1),
    default=DEFAULT_BUDGET,
    metavar="SECONDS",
    show_default=True,
    help="The time limit for bisecting each case. A build gets it once more to search for cures.",
)


@click.command("smoke")
@click.argument("path", type=PATH)
@click.option("--case", metavar="NAME", help="Run only this case.")
@file_option("--junit", "Write JUnit XML.")
@html_option
@click.option("--no-bisect", is_flag=True, help="Report a crash without searching for its culprits.")
@budget_option
@reporting
def command(
    path: Path,
    case: str | None,
    junit: Path | None,
    html: Path | None,
    no_bisect: bool,
    budget: int,
    progress: Progress,
) -> Report:
    """Test a bundle, or every bundle in a folder, and bisect what crashes."""
    from freezer.report.cases import smoke_report
    from freezer.report.junit import write_junit
    from freezer.workflows.smoke import SmokeOptions, smoke

    result = smoke(path, SmokeOptions(case=case, bisect=not no_bisect, budget=budget), progress)
    if junit:
        write_junit(junit, result.cases)
    if html:
        from freezer.report.html import write_html

        write_html(html, result)
    return smoke_report(result)
