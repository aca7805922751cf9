"""Gathers the facts that a rule's sentences may use."""

import re
from pathlib import Path

from freezer.diagnose.log import NEARBY, Log
from freezer.diagnose.modules import conda_package_of, is_well_known, known_distribution_of, module_facts
from freezer.diagnose.origin import Origin, other_tool, package_around, tool_facts
from freezer.diagnose.project import is_own_module
from freezer.diagnose.rules import Rule, table
from freezer.diagnose.shipped import Shipped
from freezer.diagnose.stacks import dump_facts

_LONGEST_FACT = 300
_LIBRARY = re.compile(r"\.(?:so(?:\.\d{1,4}){0,3}|dll|dylib)$")
_PERSONAL = re.compile(
    r"[/\\](?:Users|home)[/\\].{1,100}[/\\](?:Desktop|Documents|Downloads|Pictures|Videos|Music)[/\\]"
)
_FROZEN = re.compile(r"[/\\](?:_internal|_MEI\w+|dist|[^/\\]+\.dist)[/\\]")


def gather(
    rule: Rule, match: re.Match[str], log: Log, shipped: Shipped | None, origin: Origin | None, project: Path | None
) -> dict[str, str]:
    start, end = match.span()
    before = log.flat[max(0, start - NEARBY) : start].rpartition("Traceback (most")[2]
    after = log.flat[end : end + NEARBY]
    nearest = [found[-1] for pattern in rule.before if (found := list(pattern.finditer(before)))]
    facts = {"caller": log.caller(start), "raiser": log.raiser(start), **tool_facts(origin)}
    facts["ours"] = "yes" if origin == "freezer" else ""
    for each in [*nearest, *filter(None, (pattern.search(after) for pattern in rule.after)), match]:
        facts |= {name: text for name, text in each.groupdict().items() if text}
    facts["next_error"] = next(iter(log.errors(end, end + NEARBY)), "")
    if "earlier" in facts:
        others = [error for error in log.errors(start - NEARBY, start) if "DataLoader worker" not in error]
        facts["earlier_error"] = next((error for error in reversed(others) if not _is_aftermath(error)), "")
    if "path" in facts:
        facts["path"] = facts["path"].replace("\\\\", "\\")
        facts["owner_package"] = package_around(facts["path"], before, facts["raiser"])
        facts["personal"] = "yes" if _PERSONAL.search(facts["path"]) and not _FROZEN.search(facts["path"]) else ""
        facts["binary"] = "yes" if _LIBRARY.search(facts["path"]) else ""
    if "carried" in facts:  # a library that its Python package carries
        facts["owner_package"] = facts["raiser"]
    if "program" in facts or "command" in facts:
        facts["conda"] = conda_package_of(facts.get("command") or facts.get("path", "")) or ""
    if "add_source" in facts and "package" in facts:
        facts["add_source"] = facts["add_source"].replace("PACKAGE", facts["package"])
    if "module" in facts:
        facts |= module_facts(facts["module"])
        facts["other_tool"] = "" if origin else other_tool(log)
        facts["own"] = "yes" if is_own_module(facts["module"], log.own_files(start), project) else ""
    if "metadata" in facts:
        facts["distribution"] = facts["metadata"] if is_well_known(facts["metadata"]) else ""
    if "imports" in facts:
        facts["required"] = ", ".join(filter(None, map(known_distribution_of, facts["imports"].split(", "))))
    if "library" in facts:
        providers = table("libraries").items()
        facts["provider"] = next((text for name, text in providers if facts["library"].lower().startswith(name)), "")
    if "status" in facts:
        facts |= _windows_status(facts["status"])
    if "crash" in facts:
        facts |= dump_facts(log.flat, start)
    if shipped:
        facts |= shipped.facts(facts, before + match[0])
    return {name: _printable(text[:_LONGEST_FACT]) for name, text in facts.items()}


def _is_aftermath(error: str) -> bool:
    return error.startswith(("EOFError", "ConnectionResetError", "BrokenPipeError")) or ": " not in error


def _windows_status(written: str) -> dict[str, str]:
    code = f"0x{int(written, 16 if written[:2] in ('0x', '0X') else 10) & 0xFFFFFFFF:08X}"
    return {"status": code, **table("windows").get(code, {})}


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
