"""freezer release"""

from pathlib import Path

import click

from freezer.base.progress import Progress
from freezer.cli.options import PATH, reporting
from freezer.report.model import Report
from freezer.target.platforms import PLATFORMS

_MEGABYTE = 1_000_000


@click.command("release")
@click.argument("path", type=PATH)
@click.option("--out", type=PATH, default="release", metavar="DIR", show_default=True, help="Where the files go.")
@click.option(
    "--format", type=click.Choice(["tar.zst", "tar.gz", "zip"]), help="Default: zip for Windows, else tar.zst."
)
@click.option("--since", type=PATH, metavar="OLD", help="Add an update from this earlier release folder or bundle.")
@click.option("--sign", metavar='"COMMAND {}"', help="Sign a copy of each executable with this command.")
@click.option("--sign-only", type=click.Choice(sorted(PLATFORMS)), help="Sign the bundles of this platform alone.")
@click.option("--allow-untested", is_flag=True, help="Release a bundle that cannot be run here, and record that.")
@click.option(
    "--part-size",
    type=click.IntRange(1, 2**31 // _MEGABYTE),
    default=2000,
    metavar="MB",
    show_default=True,
    help="Cut a larger archive into parts.",
)
@reporting
def command(
    path: Path,
    out: Path,
    format: str | None,
    since: Path | None,
    sign: str | None,
    sign_only: str | None,
    allow_untested: bool,
    part_size: int,
    progress: Progress,
) -> Report:
    """Check a bundle, then write its archives, update, SBOM and licences.

    PATH is a bundle, or a folder of bundles.
    """
    from freezer.report.release import release_report
    from freezer.workflows.release import ReleaseOptions, release

    options = ReleaseOptions(out, part_size * _MEGABYTE, format, sign, since, allow_untested, sign_only)
    return release_report(release(path, options, progress))
