"""Build time, size and start-up of freezer beside its peers: python -m benchmarks.peers --help"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from benchmarks import tables
from benchmarks.contenders import (
    Contender,
    Freezer,
    Pex,
    PlainNuitka,
    PlainPyInstaller,
    check,
    make_environment,
    variables,
)

APPS = Path(__file__).parents[1] / "smoke" / "apps"
HINTS = {"sentiment": ["--collect-data=kernels"]}


class Race:
    """One app's contenders. They take turns at each measurement, so a change in the machine's pace hits all."""

    def __init__(self, app: str, work: Path, nuitka_cap: float) -> None:
        self.samples: tables.Samples = defaultdict(lambda: defaultdict(list))
        source = shutil.copytree(APPS / app, work / "source")
        python = make_environment(source, work / "venv")
        if (source / "prepare.py").exists():
            check([python, "prepare.py"], source)
        check([sys.executable, "-m", "freezer", "lock", "recipe.toml"], source)
        self._expected = (source / "expected.txt").read_bytes()
        kinds: dict[str, Callable[[str, Path, Path], Contender]] = {
            tables.FREEZER: Freezer,
            "freezer, Nuitka": partial(Freezer, backend="nuitka"),
            tables.BASELINE: partial(PlainPyInstaller, hints=HINTS.get(app, ())),
            "pex": Pex,
            "virtual environment": Contender,
        }
        if nuitka_cap:
            kinds["Nuitka"] = partial(PlainNuitka, cap=nuitka_cap)
        self.contenders = [
            kind(name, shutil.copytree(source, work / str(number)), python)
            for number, (name, kind) in enumerate(kinds.items())
        ]

    def build_round(self, contenders: Sequence[Contender]) -> None:
        for measure in ("cold build", "after an edit", "nothing changed"):
            for contender in [each for each in contenders if each.builds and each in self.contenders]:
                if measure == "cold build":
                    contender.forget()
                elif measure == "after an edit":
                    with (contender.folder / "app.py").open("a") as app:
                        app.write(f"EDITED = {time.time_ns()}\n")
                try:
                    self._time(measure, contender, contender.build)
                except subprocess.TimeoutExpired as late:
                    print(f"{contender.name} was not done after {late.timeout:g} s", file=sys.stderr)
                    self.contenders.remove(contender)
                else:
                    self._record("size without data", contender, contender.size() / 1e6)

    def reuse_round(self) -> None:
        """What freezer does with a warm cache, when more than the app's code changes."""
        freezer = self.contenders[0]
        assert isinstance(freezer, Freezer)
        kept = {
            path: path.read_text() for path in (freezer.folder / name for name in ("requirements.txt", "recipe.lock"))
        }
        second = (freezer.folder / "recipe.toml").read_text().replace('name = "', 'name = "second-', 1)
        (freezer.folder / "second.toml").write_text(second)
        shutil.copyfile(freezer.folder / "recipe.lock", freezer.folder / "second.lock")
        self._time("a second app", freezer, partial(freezer.build, "second.toml"))
        shutil.rmtree(next((freezer.folder / "dist").glob("second-*")))
        with (freezer.folder / "requirements.txt").open("a") as requirements:
            requirements.write("\ntomli-w\n")
        self._time("one more requirement", freezer, freezer.build)
        for path, text in kept.items():
            path.write_text(text)
        freezer.build()

    def heavy_round(self, megabytes: int, repeats: int) -> None:
        """A rebuild with nothing changed, once the first data folder has grown by this much."""
        pair = [each for each in self.contenders if each.name in (tables.FREEZER, tables.BASELINE)]
        folder = next((source for source in pair[0].data if (pair[0].folder / source).is_dir()), None)
        if not folder or not megabytes:
            return
        megabyte = os.urandom(1_000_000)
        for contender in pair:
            with (contender.folder / folder / "ballast.dat").open("wb") as ballast:
                ballast.writelines([megabyte] * megabytes)
            contender.build()
        os.sync()
        for contender in pair * repeats:
            self._time(f"nothing changed, {megabytes / 1000:g} GB more data", contender, contender.build)

    def start_round(self) -> None:
        for contender in self.contenders:
            for measure, value in self._run(contender).items():
                self._record(measure, contender, value)
            if isinstance(contender, Freezer):
                self._time("freezer smoke", contender, partial(contender.freezer, "smoke", "dist"))

    def _time(self, measure: str, contender: Contender, work: Callable[[], None]) -> None:
        started = time.perf_counter()
        work()
        seconds = time.perf_counter() - started
        self._run(contender)
        self._record(measure, contender, seconds)

    def _run(self, contender: Contender) -> dict[str, float]:
        """No time counts unless the program prints the right thing."""
        started = time.perf_counter()
        with subprocess.Popen(
            contender.program, cwd=contender.folder, env=variables(), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as child:
            assert child.stdout
            output = child.stdout.read(len(self._expected))
            answered = time.perf_counter()
            output += child.stdout.read()
            _, status, usage = os.wait4(child.pid, 0)
        if status or output != self._expected:
            raise SystemExit(f"{contender.name} ended with {status} and printed {output!r}")
        return {
            "start to answer": answered - started,
            "start to exit": time.perf_counter() - started,
            "peak memory": usage.ru_maxrss / 1000,
        }

    def _record(self, measure: str, contender: Contender, value: float) -> None:
        print(f"{contender.name}: {measure} {value:.2f}", file=sys.stderr, flush=True)
        self.samples[measure][contender.name].append(value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("apps", nargs="*", default=["sentiment", "onnx_infer"], help="folders of smoke/apps")
    parser.add_argument("--builds", type=int, default=3, help="rounds of builds")
    parser.add_argument("--slow-builds", type=int, help="fewer rounds for plain PyInstaller and all that uses Nuitka")
    parser.add_argument("--starts", type=int, default=5, help="rounds of starts")
    parser.add_argument("--data", type=int, default=3400, metavar="MB", help="more data, for the last round")
    parser.add_argument("--nuitka-cap", type=float, default=0, metavar="SECONDS", help="also try plain Nuitka")
    parser.add_argument("--out", type=Path, default=Path("dist/bench"), help="for the tables, charts and samples")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for app in options.apps:
        with tempfile.TemporaryDirectory() as work:
            race = Race(app, Path(work), options.nuitka_cap)
            for number in range(options.builds):
                everyone = number < (options.slow_builds or options.builds)
                race.build_round([each for each in race.contenders if everyone or each.name in (tables.FREEZER, "pex")])
                race.reuse_round()
            for _ in range(options.starts):
                race.start_round()
            race.heavy_round(options.data, options.builds)
        (options.out / f"{app}.json").write_text(json.dumps(race.samples, indent=1))
        (options.out / f"{app}.svg").write_text(tables.chart(race.samples), encoding="utf-8")
        (options.out / f"{app}.md").write_text(tables.markdown(race.samples), encoding="utf-8")
        print(app, tables.markdown(race.samples), sep="\n\n")


if __name__ == "__main__":
    main()
