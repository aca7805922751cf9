"""What a faulthandler dump, and the heading of a shipped app's crash log, say about a crash."""

import re

from freezer.crash.dumps import parse_dumps
from freezer.crash.model import PythonFrame
from freezer.diagnose.log import base_name
from freezer.diagnose.modules import distribution_of, same_name

_LINE = re.compile(
    r"(?:Current thread|Thread) 0x[0-9a-fA-F]{1,16}(?: \[[^\]]{0,80}\])? \(most recent call first\):"
    r'|File "[^"]{1,400}", line (?:\d{1,10}|\?\?\?) in (?:<\w{1,20}>|[\w\\]{1,200}?(?=File "|Thread 0x|Current thread|'
    r"Extension modules|[^\w\\]|$))"
)
_INSTALLED = re.compile(r"(?:site|dist)-packages/(\w+)")
_STANDARD = re.compile(r"(?:^|/)(?:lib/python3[.\d]*t?|Lib)/|^<frozen|(?:^|/)(?:ctypes/__init__|threading)\.py$")
_HEADING = re.compile(r"freezer crash log \d+ ?app: (\S{1,100} \S{1,40}?) ?python: ")
_IMPORTING = re.compile(r"importing: ((?:[\w.]{1,200} > ){0,200}[\w.]{1,200})")
_VERSION = re.compile(r"(?<!\S)([\w.-]{1,100})==([\w.+!]{1,60})")
_LONGEST_DUMP = 1 << 20


def dump_facts(flat: str, start: int) -> dict[str, str]:
    """`start` is where the line that announces the crash begins."""
    facts, versions = _heading(flat[:start])
    # The lines are cut out again, since their breaks may be lost and prefixes may stand between them.
    dumps = parse_dumps("\n".join(_LINE.findall(flat, start, start + _LONGEST_DUMP)))
    if not dumps:
        return facts
    dump = dumps[0]
    if dump.current is None:
        return facts | {"native_thread": "yes"}
    frames = dump.stacks[dump.current]
    facts["thread"] = f"thread {dump.current:#x}" + (f" (one of {len(dump.stacks)})" if len(dump.stacks) > 1 else "")
    blamed = next((frame for frame in frames if not _is_standard(frame)), frames[0] if frames else None)
    if blamed is None:
        return facts
    facts["frame"] = f"{blamed.function} ({base_name(blamed.file)}, line {blamed.line or '?'})"
    if package := _package(blamed):
        distribution = distribution_of(package)
        version = next((number for name, number in versions if same_name(name, distribution)), "")
        facts["package"] = f"{package} {version}".strip()
    return facts


def _is_standard(frame: PythonFrame) -> bool:
    file = frame.file.replace("\\", "/")
    return bool(_STANDARD.search(file)) and not _INSTALLED.search(file)


def _package(frame: PythonFrame) -> str:
    file = frame.file.replace("\\", "/")
    # Plain PyInstaller records paths from the package's folder on.
    found = _INSTALLED.search(file) or re.match(r"(?!_internal/)(\w+)/", file)
    return found[1] if found and not _is_standard(frame) else ""


def _heading(before: str) -> tuple[dict[str, str], list[tuple[str, str]]]:
    text = before[max(0, before.rfind("freezer crash log ")) :]
    heading = _HEADING.match(text)
    if heading is None:
        return {"app": "The app"}, []
    importing = _IMPORTING.search(text, max(0, text.rfind("importing: ")))
    facts = {"app": heading[1], "importing": importing[1].rpartition(" > ")[2] if importing else ""}
    return facts, _VERSION.findall(text)
