"""The variables that activating a conda environment sets, learned by running its packages' scripts."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from freezer.base.errors import BuildError
from freezer.base.text import read_text
from freezer.lock.declared.files import read_requirements
from freezer.recipe import Recipe
from freezer.runtime import conda_prefix

PREFIX = "{prefix}"  # stands for the environment's folder in a value
_CALLERS = "/callers-own"
_SCRIPTS, _TABLES = "etc/conda/activate.d", "etc/conda/env_vars.d"
_SOURCE_ALL = f"""exec {conda_prefix.DESCRIPTOR}<"$0"
for _script; do . "$_script"; done >/dev/null 2>&1
for _name in $(compgen -e); do printf '%s=%s\\0' "$_name" "${{!_name}}"; done"""
# The shell's own, and those in which a script keeps a value until the environment is left.
_NOT_FOR_THE_APP = re.compile(r"PWD|OLDPWD|SHLVL|HOME|_.*|.*(CONDA_BACKUP|CONDA_SET|CONDA_OLD).*")
_SECONDS = 60
_BATCH_IF = re.compile(r'if\s+(not\s+)?(?:(exist|defined)\s+("[^"]*"|\S+)|(\S+?)\s*==\s*(\S+))\s*(.*)', re.I)
_NOT_FOLLOWED = re.compile(r"%\w+:[^%]*%|!\w+(:[^!]*)?!")  # substitution, and delayed expansion
_BATCH_SET = re.compile(r'set\s+(?:"([^=]+)=(.*)"|([^=\s]+)=(.*))', re.I)


@dataclass(frozen=True)
class CondaActivation:
    variables: dict[str, str] = field(default_factory=dict)  # they replace the caller's
    defaults: dict[str, str] = field(default_factory=dict)  # the caller's win
    search_paths: dict[str, tuple[str, ...]] = field(default_factory=dict)  # folders of the prefix, before the caller's

    def in_folder(self, folder: Path) -> dict[str, str]:
        """All the variables, for an environment in that folder and a caller who has none of them."""
        found = {name: value.replace(PREFIX, str(folder)) for name, value in (self.defaults | self.variables).items()}
        for name, paths in self.search_paths.items():
            found[name] = os.pathsep.join(str(folder / path) for path in paths)
        return found


def declared_variables(recipe: Recipe) -> dict[str, str]:
    """Those of the recipe's environment.yml."""
    conda = read_requirements(recipe).conda
    return dict(conda.variables) if conda else {}


def activation_of(folder: Path, files: Iterable[str], shell: str) -> CondaActivation:
    """`files` are those of the packages that count. `shell` is the suffix of the system's scripts."""
    files = sorted(files)
    scripts = [folder / file for file in files if file.startswith(_SCRIPTS) and file.endswith(shell)]
    found = CondaActivation({"CONDA_PREFIX": PREFIX})
    if scripts:
        run, separator = _SHELLS[shell]
        _learn(found, lambda given: run(folder, scripts, given), separator)
    for file in files:
        if file.startswith(_TABLES) and file.endswith(".json"):
            table = json.loads(read_text(folder / file))
            found.variables.update({name: _movable(str(value), folder) for name, value in table.items()})
    return found


def _learn(found: CondaActivation, run: Callable[[Mapping[str, str]], dict[str, str]], separator: str) -> None:
    """A second run, in which each variable has a value already, shows what a script does with the caller's."""
    plain = {name: value for name, value in run({}).items() if not _NOT_FOR_THE_APP.fullmatch(name)}
    again = run({name: _CALLERS for name in plain if name not in ("PATH", "CONDA_PREFIX")})
    for name, value in sorted(plain.items()):
        entries = [entry.replace("\\", "/") for entry in value.split(separator)]
        folders = tuple(entry.removeprefix(f"{PREFIX}/") for entry in entries if entry.startswith(f"{PREFIX}/"))
        with_callers = again.get(name, "").split(separator)
        if name == "PATH" or (folders and _CALLERS in with_callers and len(with_callers) > 1):
            found.search_paths.update({name: folders} if folders else {})
        elif again.get(name) == _CALLERS:
            found.defaults[name] = value
        elif value:
            found.variables[name] = value


def _movable(value: str, folder: Path) -> str:
    return value.replace(str(folder), PREFIX).replace(conda_prefix.PATH, PREFIX)


def _run_bash(folder: Path, scripts: list[Path], given: Mapping[str, str]) -> dict[str, str]:
    if not (bash := shutil.which("bash")):
        raise BuildError(f"conda's activation script {scripts[0].name} needs bash.", "Install bash.")
    variables = {"PATH": os.defpath, "HOME": "/nonexistent", "CONDA_PREFIX": conda_prefix.PATH, **given}
    command = [bash, "--norc", "-c", _SOURCE_ALL, str(folder), *map(str, scripts)]
    try:
        done = subprocess.run(command, env=variables, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS)
    except subprocess.TimeoutExpired:
        done = None
    if not done or not done.stdout:
        names = ", ".join(script.name for script in scripts)
        raise BuildError(f"One of conda's activation scripts did not finish: {names}.", "Try another version of it.")
    pairs = (line.partition("=") for line in os.fsdecode(done.stdout).split("\0") if line)
    return {name: _movable(value, folder) for name, _, value in pairs}


def _follow_batch(folder: Path, scripts: list[Path], given: Mapping[str, str]) -> dict[str, str]:
    """Linux has no cmd, so this follows the little that these scripts use: set, and if with else."""
    variables = {"CONDA_PREFIX": PREFIX, **given}

    def holds(negated: str, test: str, subject: str, left: str, right: str) -> bool:
        if not test:
            return (left == right) != bool(negated)
        if test.lower() == "defined":
            return (subject.upper() in variables) != bool(negated)
        return os.path.exists(subject.strip('"').replace("\\", "/").replace(PREFIX, str(folder))) != bool(negated)

    for script in scripts:
        taken: list[bool] = []  # for each open block
        for written in read_text(script).split("\n"):
            line = re.sub(r"%(\w+)%", lambda name: variables.get(name[1].upper(), ""), written).strip().lstrip("@")
            applies = all(taken) and not _NOT_FOLLOWED.search(line)
            if line.startswith(")") and taken:
                was_taken = taken.pop()
                taken += [not was_taken] if line.endswith("(") else []
                continue
            if condition := _BATCH_IF.fullmatch(line):
                is_true, line = holds(*condition.groups()[:5]), condition[6].lstrip("@")
                taken += [is_true] if line == "(" else []
                applies = applies and is_true
            elif line.endswith("("):
                taken.append(False)
            if applies and (assignment := _BATCH_SET.fullmatch(line)):
                name, value = (assignment[1], assignment[2]) if assignment[1] else (assignment[3], assignment[4])
                variables[name.upper()] = value
                if not value:
                    del variables[name.upper()]
    return variables


_SHELLS = {".sh": (_run_bash, ":"), ".bat": (_follow_batch, ";")}
