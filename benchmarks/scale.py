"""Time and peak memory of a first build and a rebuild, as the data grows tenfold. Linux only.

Usage: python benchmarks/scale.py [files] [sparse]
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

RECIPE = '[app]\nname = "scale"\nentry = "app.py"\n[[data]]\nsource = "data"\n'
SHARDS = 4


def small_files(folder: Path, count: int) -> None:
    for number in range(count):
        shelf = folder / f"{number // 1000:03}"
        if number % 1000 == 0:
            shelf.mkdir()
        (shelf / f"{number}.txt").write_text(f"sample {number}\n" * 10)


def sparse_files(folder: Path, size: int) -> None:
    for number in range(SHARDS):
        with (folder / f"shard-{number}.bin").open("wb") as file:
            file.write(f"shard {number}".encode())
            file.truncate(size // SHARDS)


SERIES = {
    "files": (small_files, {"10,000 files": 10_000, "100,000 files": 100_000}),
    "sparse": (sparse_files, {"3.4 GB sparse": 3_400_000_000, "34 GB sparse": 34_000_000_000}),
}


def build(project: Path, dist: str) -> str:
    """Wall time, processor time and peak memory, as cells of a table."""
    started = time.monotonic()
    command = [sys.executable, "-m", "freezer", "build", "recipe.toml", "--no-smoke", "--dist", dist]
    with tempfile.TemporaryFile() as log:
        child = subprocess.Popen(command, cwd=project, stdout=log, stderr=log)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        if child.returncode:
            log.seek(0)
            sys.exit(log.read().decode(errors="replace"))
    processor = usage.ru_utime + usage.ru_stime
    return f"{time.monotonic() - started:.1f} s | {processor:.1f} s | {usage.ru_maxrss * 1024 / 1e6:.0f} MB"


def measure(project: Path, label: str, fill: Callable[[Path, int], None], amount: int) -> None:
    with tempfile.TemporaryDirectory(prefix="freezer-scale-") as scratch:
        data = Path(scratch, "data")
        data.mkdir()
        fill(data, amount)
        (project / "data").unlink(missing_ok=True)
        (project / "data").symlink_to(data)
        dist = f"{scratch}/dist"
        print(f"| {label} | {build(project, dist)} | {build(project, dist)} |", flush=True)


def main(names: list[str]) -> None:
    if not set(names) <= SERIES.keys():
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory(prefix="freezer-scale-") as scratch:
        project = Path(scratch)
        (project / "app.py").write_text("print('hello')\n")
        (project / "recipe.toml").write_text(RECIPE)
        print("| Data | First build | CPU | Memory | Rebuild | CPU | Memory |\n" + "|---" * 7 + "|")
        measure(project, "one file (locks, and fills the cache)", small_files, 1)
        for name in names or SERIES:
            fill, amounts = SERIES[name]
            for label, amount in amounts.items():
                measure(project, label, fill, amount)


if __name__ == "__main__":
    main(sys.argv[1:])
