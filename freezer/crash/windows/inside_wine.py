"""The Windows supervisor as a program, for a freezer that runs outside Wine. It needs only the standard library."""

import os
import pickle
from dataclasses import replace
from pathlib import Path

from freezer.base.errors import FreezerError
from freezer.crash.model import Launch
from freezer.crash.windows.supervisor import supervise_on_windows

REQUEST, ANSWER = "request", "answer"
PICKLE_PROTOCOL = 4
# Neither system can make the other's Path, so these fields travel as text.
LAUNCH_PATHS, RUN_PATHS = ("cwd", "stdin", "scratch", "bundle", "view"), ("stdout", "stderr")


def main(folder: str) -> None:
    fields = pickle.loads(Path(folder, REQUEST).read_bytes())
    Path(folder, REQUEST).unlink()  # from here on, the app may have run
    launch = Launch(**fields | {name: Path(fields[name]) for name in LAUNCH_PATHS if fields[name]})
    # Wine has added Windows' own variables to ours.
    system = {name: value for name, value in os.environ.items() if not name.startswith(("WINE", "FREEZER_"))}
    answer: object
    try:
        run = supervise_on_windows(replace(launch, env=system | dict(launch.env)))
        answer = vars(run) | {name: str(getattr(run, name)) for name in RUN_PATHS}
    except FreezerError as error:
        answer = type(error), error.cause, error.fix
    Path(folder, ANSWER).write_bytes(pickle.dumps(answer, PICKLE_PROTOCOL))
