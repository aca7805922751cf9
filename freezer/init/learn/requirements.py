"""Fills in [environment] from the distributions that the run used, and from what the project declares."""

import sys
from pathlib import Path

from freezer.base.errors import FreezerError, UsageError
from freezer.base.text import listed
from freezer.diagnose.modules import distribution_of
from freezer.init.draft import Draft, Extra
from freezer.init.extras import names_of, purpose_of
from freezer.init.index import Index
from freezer.init.learn.installed import Installed, Package, applies
from freezer.init.learn.lesson import Lesson
from freezer.init.learn.pins import add_pins, is_chosen_by_device
from freezer.init.packages import implied_imports
from freezer.lock.declared.sources import ProjectSources
from freezer.lock.sources import Sources
from freezer.lock.uv import UnsolvableError
from freezer.target import PYTHONS

_MOST_SHOWN = 5
_NAME_THE_SOURCE = "If you installed from elsewhere, put that --index-url or --find-links line in requirements.txt."


def add_project(draft: Draft, lesson: Lesson) -> None:
    """Code that ran from its folder ships as it lies there, unless it depends on being installed."""
    own, code = lesson.own_package, lesson.code
    if own and lesson.declared.is_installable and not lesson.declared.problem:
        is_elsewhere = any(name.partition("/")[0] in ("lib", "python", "source") for name in lesson.own_code)
        needs_install = code.asks_for_metadata or lesson.declared.compiles or own.has_plugins or is_elsewhere
        if lesson.ran_installed_copy or (lesson.own_code and needs_install):
            draft.put("environment.project", ".", "built by its own backend, with its package data and dependencies")
            return
    if lesson.declared.version and lesson.own_code:
        draft.put("app.version", lesson.declared.version)


def add_requirements(draft: Draft, lesson: Lesson, made: Draft | None) -> None:
    """`made` describes the environment of the run, if that was made from what the project declares."""
    used = used_packages(lesson)
    _add_python(draft, lesson)
    if made:
        for key in ("environment.requirements", "environment.extras", "torch.device"):
            if key in made.values:
                draft.put(key, made.values[key], made.comments[key])
        taken = made.values.get("environment.extras", ())
    else:
        taken = add_pins(draft, lesson, used)
    _add_absent(draft, lesson)
    draft.extras = [
        Extra(name, name in taken, f"the run {'used' if name in taken else 'did not need'} it")
        for name in lesson.declared.extras
        if name in taken or purpose_of(name) != "development"
    ]
    direct = _required_by_none(used, lesson.main.python)
    shown = [f"{each.name} {each.version}" for each in sorted(used, key=lambda each: (each not in direct, each.name))]
    draft.learned["packages"] = listed(shown, _MOST_SHOWN) or "none but Python's own"
    _note_strays(draft, lesson)


def _add_python(draft: Draft, lesson: Lesson) -> None:
    python = lesson.main.python
    if not draft.put("environment.python", python):
        nearest = PYTHONS[0] if int(python.partition(".")[2]) < int(PYTHONS[0].partition(".")[2]) else PYTHONS[-1]
        draft.put("environment.python", nearest, f"the run had {python}, which freezer does not build for")
        draft.note(f"The run had Python {python}, and the bundle gets {nearest}: some versions may need raising.")


def used_packages(lesson: Lesson) -> set[Package]:
    """By the run; and, of those that are installed, by code and pickles that it did not reach."""
    installed, seen, code = lesson.installed, lesson.watched.seen, lesson.code
    opened = (path for path in (seen.read | seen.executed) - seen.missing if "-info" not in path)
    # What a .pth file loads in every process is opened too, but is not among the code that ran.
    data = (path for path in opened if not path.endswith((".pth", ".py", ".pyc")) and Path(path).is_file())
    used = {installed.owner_of(file) for file in (*lesson.foreign_code, *data)}
    used |= {installed.editable_owner_of(file) for file in lesson.foreign_code if not installed.owner_of(file)}
    modules = {
        *seen.imports,
        *code.required,
        *code.optional,
        *implied_imports(code),
        *lesson.pickled_modules,
    }
    foreign = (name for name in modules if name.partition(".")[0] not in sys.stdlib_module_names)
    used.update(installed.providers(name for name in foreign if not code.owns(name)))
    return {each for each in used if each and each is not lesson.own_package}


def refuse_namesakes(draft: Draft, lesson: Lesson, sources: ProjectSources, index: Index) -> None:
    """What the recipe's sources offer under the names and versions of the run has to be what ran."""
    chosen = (each for each in used_packages(lesson) if not is_chosen_by_device(each) and each.name not in sources.tied)
    packages = sorted((each for each in chosen if each.is_from_any_index), key=lambda each: each.name)
    problem = ""
    for way in sources.ways if packages else ():
        with index.progress.step("Compare the packages with the index's") as step:
            others, problem = _differing(packages, lesson.main.python, way, index)
            step.note("not all are there" if problem else "")
        if others:
            raise UsageError(
                f"The index has other code than the run had as {listed(others)}, so nothing was written.",
                f"{_NAME_THE_SOURCE} If the index's is the right one, install that instead.",
            )
        if not problem:
            return
    if problem:
        draft.note(f"Not all packages of the run could be compared with the index's. {problem} {_NAME_THE_SOURCE}")


def _differing(packages: list[Package], python: str, way: Sources, index: Index) -> tuple[list[str], str]:
    """Also why some could not be fetched. One that the index lacks must not keep the others from being compared."""
    pins = [f"{each.name}=={each.version.partition('+')[0]}" for each in packages]
    try:
        with index.unpack(pins, python, way) as folder:
            offered = Installed([folder]).packages
            return [f"{each.name} {each.version}" for each in packages if not each.has_code_of(offered[each.name])], ""
    except UnsolvableError as error:
        halves = (packages[::2], packages[1::2]) if packages[1:] else ()
        return [name for half in halves for name in _differing(half, python, way, index)[0]], error.cause
    except FreezerError as error:
        return [], error.cause


def _add_absent(draft: Draft, lesson: Lesson) -> None:
    """What a pickle that the run did not load needs, and the run's environment lacked."""
    code, installed = lesson.code, lesson.installed
    # Bytes among a model's numbers can look like a short name.
    modules = (name for name in lesson.pickled_modules if "." in name[4:] and not code.owns(name))
    foreign = (name for name in modules if name.partition(".")[0] not in sys.stdlib_module_names)
    absent = {name for name in foreign if not any(installed.providers([name.partition(".")[0], name]))}
    if names := sorted(set(map(distribution_of, absent))):
        before = draft.values.get("environment.requirements", [])
        lines = [f"-r {before}"] if isinstance(before, str) else before
        draft.put("environment.requirements", [*lines, *names], "with what a pickle needs")
        draft.note(f"A pickle needs {listed(names)}, which the run did not have: check the name, and pin its version.")


def _note_strays(draft: Draft, lesson: Lesson) -> None:
    """Code that neither the project, a package nor Python holds."""
    python = tuple(str(Path(path).parent) for path in lesson.main.path if path.endswith(".zip"))
    installed = lesson.installed
    files = (file for file in lesson.foreign_code if Path(file).is_file())
    files = (file for file in files if "site-packages" in file or not file.startswith(python))
    strays = [file for file in files if not installed.owner_of(file) and not installed.editable_owner_of(file)]
    if strays := [file for file in strays if not lesson.is_made_by_run(file)]:
        draft.note(
            f"The run used code from outside the project and its packages, which does not ship: {listed(strays, 3)}."
        )


def _required_by_none(packages: set[Package], python: str) -> set[Package]:
    required = names_of(each for package in packages for each in package.requires if applies(each, python))
    return {each for each in packages if each.name not in required}
