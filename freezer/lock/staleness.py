"""Whether a lock still answers what its recipe asks."""

from collections import defaultdict
from collections.abc import Iterable

from freezer.lock.lockfile import Lock, LockedPackage
from freezer.lock.migration import migrated_inputs
from freezer.lock.models import model_requests, request_of
from freezer.lock.request import Request
from freezer.lock.torch import FAMILY


def why_stale(lock: Lock, request: Request) -> list[str]:
    before, after = migrated_inputs(lock, request)
    reasons = []
    if lock.python != request.short_python:
        reasons.append(f"Python changed from {lock.python} to {request.short_python}")
    if before.device != after.device:
        reasons.append(f"[torch] device changed from {before.device or 'unset'} to {after.device or 'unset'}")
    if before.existing_environment != after.existing_environment:
        reasons.append("[environment] use changed")
    elif bool(lock.conda) != bool(request.conda):
        reasons.append(f'[environment] interpreter is no longer "{lock.interpreter}"')
    if lock.conda and request.conda:
        reasons += lock.conda.why_stale(request.conda)
    if request.platform.name not in lock.platforms:
        reasons.append(f"it does not cover {request.platform.name}")
    elif request.host.name not in lock.platforms and not all(tool.file for tool in lock.tools):
        reasons.append(f"it lacks the tools that build on {request.host.name}")
    reasons += _differences("requirement", before.requirements, after.requirements)
    reasons += _differences("constraint", before.constraints, after.constraints)
    reasons += _differences("extra", before.extras, after.extras) + _differences("group", before.groups, after.groups)
    reasons += _differences("build requirement", before.build_requirements, after.build_requirements)
    names = sorted({pin.name for pin in refused_by_hashes(lock, request)})
    reasons += [f"the hashes of {name} changed" for name in names]
    changed = {entry.rpartition(" (")[0] for entry in set(before.files) ^ set(after.files)}
    reasons += [f"the dependencies in {name} changed" for name in sorted(changed)]
    if before.own_sources < after.own_sources:
        reasons.append("the requirements name a new index or find-links")
    if before.follows != after.follows:
        reasons.append("the versions in the plain lock changed")
    asked = (str(request_of(model)) for model in lock.models if not model.needed_by)
    return reasons + _differences("model", asked, map(str, model_requests(request.recipe)))


def refused_by_hashes(lock: Lock, request: Request) -> list[LockedPackage]:
    """The pins whose file the requirements' hashes no longer allow. [torch] device may ask for another build."""
    given: dict[str, set[str]] = defaultdict(set)
    for need in (*request.requirements.needs, *request.requirements.constraints):
        given[need.name].update(need.hashes)
    pins = (pin for pin in lock.packages if pin.file and not (pin.name in FAMILY and "+" in pin.version))
    return [pin for pin in pins if pin.hashes and given[pin.name] and given[pin.name].isdisjoint(pin.hashes)]


def _differences(kind: str, before: Iterable[str], after: Iterable[str]) -> list[str]:
    old, new = set(before), set(after)
    return [f"{kind} {item} was {'added' if item in new else 'removed'}" for item in sorted(old ^ new)]
