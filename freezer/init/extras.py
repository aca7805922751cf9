"""Chooses the extras that the app's real job needs, and says why each of the others is left out."""

import math
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from freezer.base.errors import FreezerError
from freezer.diagnose.modules import distribution_of
from freezer.init.declarations import Declarations
from freezer.init.draft import Extra
from freezer.init.index import Index
from freezer.init.packages import fits, known
from freezer.lock.uv import UnsolvableError

_MOST_BYTES = 60e6  # of wheels, for an extra that the project does not recommend and the app starts without
_UNREACHABLE = "the package index could not be asked about it"


def supplied_by(requirements: Iterable[Requirement], modules: Iterable[str]) -> set[str]:
    """The top-level modules among these that the requirements seem to hold, going by their names."""
    names = _names(requirements)
    stems = names | {re.sub(r"^(python-?|py-?)", "", name) for name in names}
    stems |= {stem.partition("-")[0] for stem in stems if not stem.startswith("python-")}
    return {
        top
        for module in modules
        if (top := module.partition(".")[0]) and top not in sys.stdlib_module_names
        if canonicalize_name(top) in stems
        or canonicalize_name(distribution_of(module)) in names
        or any(fits(name, known("alternatives").get(top, ())) for name in names)
    }


def is_for_development(name: str, members: Iterable[Requirement]) -> bool:
    rules = known("project-extras")
    return _has_word(name, rules["development"]) or any(fits(each, rules["tools"]) for each in _names(members))


def choose_extras(
    declared: Declarations, at_start: set[str], imported: set[str], index: Index, python: str
) -> list[Extra]:
    """`at_start` is what the first command cannot start without; `imported` is all that any command may import."""
    choice = _Choice(declared, index, python)
    rules = known("project-extras")
    candidates = {name: members for name, members in declared.extras.items() if members is not None}
    reasons = {name: "setup.py computes what it holds" for name in declared.extras if name not in candidates}
    for name, members in candidates.items():
        if is_for_development(name, members):
            reasons[name] = "it is for development"
        elif _has_word(name, rules["hardware"]):
            reasons[name] = "it is for particular hardware"

    def consider(name: str, why: str, objection: Callable[[Sequence[Requirement]], str]) -> None:
        if name not in reasons:
            refusal = objection(candidates[name])
            reasons[name] = refusal or why
            choice.taken += [] if refusal else [name]

    for name in candidates:
        if name in rules["complete"] and not choice.taken:
            consider(name, "it is the project's complete set", choice.objection)
    # The smallest first, so that a module comes from its own extra and not from one that happens to hold it.
    by_size = sorted(candidates, key=lambda name: len(candidates[name]))
    for name in by_size:
        if modules := choice.adds(candidates[name], at_start):
            consider(name, f"the app cannot start without {modules}", lambda _: "")
    for name in by_size:
        if modules := choice.adds(candidates[name], imported):
            consider(name, f"the app imports {modules}", lambda members: choice.objection(members, _MOST_BYTES))
    for name, members in candidates.items():
        is_covered = _names(members) <= _names(choice.installed)
        reasons.setdefault(
            name, "it is covered already" if is_covered else "the app does not seem to import what it adds"
        )
    return [Extra(name, name in choice.taken, reasons[name]) for name in declared.extras]


@dataclass
class _Choice:
    declared: Declarations
    index: Index
    python: str

    def __post_init__(self) -> None:
        self.taken: list[str] = []
        self._is_unreachable = False

    @property
    def installed(self) -> list[Requirement]:
        return [*self.declared.dependencies, *self._from_extras]

    @property
    def _from_extras(self) -> list[Requirement]:
        return [each for name in self.taken for each in self.declared.extras[name] or ()]

    def adds(self, members: Sequence[Requirement], modules: set[str]) -> str:
        new = supplied_by(members, modules) - supplied_by(self.installed, modules)
        # By exact names only: markdown-it-py, which rich brings, looks as if it held `markdown`.
        lacking = (each for each in modules if canonicalize_name(distribution_of(each)) not in self._indirect)
        return ", ".join(sorted(new & supplied_by(members, lacking))) if new else ""

    @cached_property
    def _indirect(self) -> set[str]:
        """What the dependencies bring in their turn, as far as the index tells."""
        try:
            plain = [str(each) for each in self.declared.dependencies if not each.url]
            return set(self.index.resolve(plain, (), self.python)) if plain else set()
        except FreezerError:
            return set()

    def objection(self, members: Sequence[Requirement], most_bytes: float = math.inf) -> str:
        """Why an extra that the app can do without might spoil the first build, or else an empty text."""
        installed = _names(self.installed)
        new = [each for each in members if canonicalize_name(each.name) not in installed or each.extras]
        if large := _large(_names(new), installed):
            return f"it brings {large}, which is large"
        if any(each.url for each in new):
            return "it comes from a URL, so it could not be checked"
        if self._is_unreachable or not new:
            return _UNREACHABLE if new else ""
        constraints = [_constraint(each) for each in self.installed if not each.url]
        try:
            brought = self.index.resolve(map(str, new), constraints, self.python)
        except UnsolvableError:
            return "it has no wheels that fit the other requirements"
        except FreezerError:
            self._is_unreachable = True
            return _UNREACHABLE
        if large := _large(set(brought), installed):
            return f"it brings {large}, which is large"
        size = sum(each for name, each in brought.items() if name not in installed)
        return f"it is optional, and downloads {size / 1e6:.0f} MB" if size > most_bytes else ""


def _constraint(requirement: Requirement) -> str:
    return f"{requirement.name}{requirement.specifier}" + (f"; {requirement.marker}" if requirement.marker else "")


def _names(requirements: Iterable[Requirement]) -> set[str]:
    return {canonicalize_name(each.name) for each in requirements}


def _has_word(name: str, patterns: Iterable[str]) -> bool:
    return any(fits(word, patterns) for word in (name, name.partition("-")[0], name.rpartition("-")[2]))


def _large(names: set[str], installed: set[str]) -> str:
    def families(among: set[str]) -> list[str]:
        large = known("project-extras")["large"]
        return [family for family, patterns in large.items() if any(fits(name, patterns) for name in among)]

    # The index's torch brings CUDA, which [torch] device takes away again.
    present = [*families(installed), *["CUDA"] * ("torch" in families(names))]
    return next((family for family in families(names) if family not in present), "")
