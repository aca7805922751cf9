"""pip's requirements files.

uv reads these too, but its input has to be rewritten line by line: it gets copies of source trees, and does not take
everything that pip does. The same lines show whether a lock is stale.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from freezer.base.errors import UsageError
from freezer.base.text import decode, read_text
from freezer.lock.requirements import Need, Requirements, parse_need
from freezer.lock.sources import expand_variables, local_path, redact

_OPTION = re.compile(r"(--[\w-]+|-[a-z])[\s=]*(.*)")
_CONFIG_SETTING = re.compile(r"""\s+(?:--config-settings?|-C)[=\s]\s*((?:[^\s"']|"[^"]*"|'[^']*')+)""")
_SETUP_OPTION = re.compile(r"\s(--(?:global|install|build)-option)\b")
_ALIASES = {
    "-r": "requirement",
    "-c": "constraint",
    "-e": "editable",
    "-i": "index-url",
    "-f": "find-links",
    "--pypi-url": "index-url",
}
_OPTIONS = (
    *("requirement", "constraint", "editable", "index-url", "extra-index-url", "find-links", "no-index"),
    *("trusted-host", "pre", "no-binary", "only-binary", "prefer-binary", "require-hashes", "use-feature"),
)
_LARGEST_FILE = 16 << 20


@dataclass(frozen=True)
class PipReader:
    found: Requirements
    parents: tuple[Path, ...] = ()  # the files that are being read

    def add_file(self, path: Path, into: list[Need]) -> None:
        if path.resolve() in self.parents:
            raise UsageError(f"{path} includes itself.", "Remove the -r or -c line that leads back to it.")
        numbered, pending = [], ""
        for number, line in enumerate([*_text_of(path).split("\n"), ""], 1):
            line = pending + re.sub(r"(^|\s)#.*", "", line).rstrip()
            pending = line[:-1] if line.endswith("\\") else ""
            if not pending:
                numbered.append((f"{path}:{number}", line))
        PipReader(self.found, (*self.parents, path.resolve())).add_lines(numbered, path.parent, into)

    def add_lines(self, lines: Iterable[tuple[str, str]], folder: Path, into: list[Need]) -> None:
        """Take (location, line) pairs; the location is for messages."""
        for where, line in lines:
            if "\0" in line:
                raise UsageError(f"{where} is not text.", "Save the requirements as UTF-8.")
            if not (found := _OPTION.fullmatch(line.strip())):
                if line.strip():
                    into.append(self._need(line, folder, where))
                continue
            option, value = _option_named(found[1], where), found[2]
            if option == "editable":
                value = value.strip("\"'") if value.startswith(("'", '"')) else value
                into.append(self._need(value if re.search(r"[/\\@$]", value) else f"./{value}", folder, where))
                continue
            value, *more = re.split(r"(?:^|\s+)(?=--[a-z]|-[if]\s)", value, maxsplit=1)
            value = value.strip("\"'")
            if option in ("requirement", "constraint") and not re.match(r"https?://", expand_variables(value)):
                name = expand_variables(value).replace("\\", "/")
                self.add_file(
                    folder / (local_path(name) or name), into if option == "requirement" else self.found.constraints
                )
            else:
                self.found.options.append((option, value, folder))
            self.add_lines(((where, rest) for rest in more), folder, into)

    def _need(self, line: str, folder: Path, where: str) -> Need:
        if removed := _SETUP_OPTION.search(line):
            raise UsageError(
                f"{where}: {removed[1]} is for running setup.py directly, which freezer never does.",
                "Use --config-settings in its place.",
            )
        need = parse_need(_CONFIG_SETTING.sub("", line), folder, where)
        for setting in _CONFIG_SETTING.findall(line):
            if not need.name:
                raise UsageError(
                    f"{where}: --config-settings needs the package's name.", "Write it as name @ location."
                )
            unquoted = re.sub("[\"']", "", setting)
            self.found.options.append(("config-settings", f"{need.name}:{unquoted}", folder))
        return need


def _option_named(given: str, where: str) -> str:
    """pip takes any start of an option's name that is not ambiguous."""
    name = _ALIASES.get(given, given.removeprefix("--"))
    matching = [name] if name in _OPTIONS else [option for option in _OPTIONS if option.startswith(name)]
    if len(matching) != 1:
        raise UsageError(redact(f"{where}: {given} is not an option of requirements files."), "Correct or remove it.")
    return matching[0]


def _text_of(path: Path) -> str:
    """A comment may be in any encoding; a requirement that is not UTF-8 fails later, with its line number."""
    if not path.is_file():
        return read_text(path)
    if path.stat().st_size > _LARGEST_FILE:
        raise UsageError(f"{path} is too large to be a requirements file.", "Name the file that lists the packages.")
    return decode(path.read_bytes(), "replace")
