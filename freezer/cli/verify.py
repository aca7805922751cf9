"""freezer verify"""

from pathlib import Path

import click

from freezer.base.progress import Progress
from freezer.cli.options import PATH, offline_option, reporting
from freezer.report.model import Report


@click.command("verify")
@click.argument("path", type=PATH)
@click.option("--rebuild", type=PATH, metavar="RECIPE", help="Also build this recipe with an empty cache, and compare.")
@offline_option
@reporting
def command(path: Path, rebuild: Path | None, offline: bool, progress: Progress) -> Report:
    """Check a bundle's files against its manifest, or a rebuild.

    PATH is a bundle, or a folder of bundles.
    """
    from freezer.report.verify import verify_report
    from freezer.workflows.verify import verify

    return verify_report(verify(path, progress, rebuild=rebuild, offline=offline))
