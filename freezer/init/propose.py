"""Puts together what the project declares, what its code shows, and what an earlier command tells."""

import re
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from freezer.base.errors import UsageError
from freezer.init import dependencies, environment
from freezer.init.code import Code, import_root, read_code
from freezer.init.data import add_models, add_named_paths, follow_the_script, heavy_folders
from freezer.init.declarations import Declarations, read_declarations
from freezer.init.draft import Case, DataEntry, Draft
from freezer.init.entry import as_module, find_entry, main_command, named_entry, no_entry
from freezer.init.environment import Source
from freezer.init.from_command.command import Command, parse_command
from freezer.init.from_command.translate import translate
from freezer.init.index import Index
from freezer.init.mentions import Mentions, find_mentions
from freezer.init.pasted_paths import relative_to
from freezer.init.published import find_published
from freezer.init.servers import find_server
from freezer.recipe.problems import suggestion
from freezer.recipe.values import is_script

_SAYS_NOTHING = ("app", "main", "__main__", "cli", "run", "streamlit_app")
_WINDOW_TOOLKITS = ("PyQt5", "PyQt6", "PySide2", "PySide6", "qtpy")
_LONGEST_NAME = 50


def propose(folder: Path, given_entry: str | None, command_line: str | None, index: Index) -> Draft:
    command = None if command_line is None else parse_command(command_line)
    declared = read_declarations(folder)
    given = given_entry or (command.entry if command else None)
    entry = named_entry(folder, declared, given) if given else find_entry(folder, declared)
    if isinstance(entry, Requirement):
        if command:
            raise no_entry(str(given), folder)
        return _from_published(folder, declared, entry, index)
    draft = _begin(entry, folder)
    entry = (None if command else as_module(folder, entry)) or entry
    draft.put("app.entry", entry)
    names = [name for name, target in declared.commands.items() if target == entry and not command]
    preferred = (given, main_command(declared), *names) if names else ()
    first = next((name for name in preferred if name in names), None)
    source = _read_source(draft, folder, declared, entry, command, with_commands=bool(first))
    _from_source(draft, source, command, first, index)
    return draft


def _begin(entry: str, folder: Path) -> Draft:
    draft = Draft()
    if not draft.put("app.entry", entry):
        raise no_entry(entry, folder)
    draft.put("app.ship-source", True, "without its source an app can behave differently")
    return draft


def _read_source(
    draft: Draft, folder: Path, declared: Declarations, entry: str, command: Command | None, *, with_commands: bool
) -> Source:
    hidden = [name for value in (command.values_for("hidden_import") if command else ()) for name in value.split(",")]
    others = [each for each in declared.commands.values() if with_commands and Draft().put("app.entry", each)]
    code = read_code(folder, [entry, *others], (name for name in hidden if re.fullmatch(r"\w+(\.\w+)*", name)))
    if code.start == code.base and not (declared.is_installable and (with_commands or declared.compiles)):
        module = entry.partition(":")[0]
        if import_root(folder, module):
            raise no_entry(entry, folder)
        if nearest := suggestion(module, [path.stem for path in folder.glob("*.py")]):
            raise UsageError(f"There is no module {module} in {folder}.", f"Did you mean {nearest}?")
        draft.note(f"{module} is not in this folder, so it is taken to come with the requirements.")
    return Source(folder, declared, entry, code)


def _from_source(draft: Draft, source: Source, command: Command | None, first: str | None, index: Index) -> None:
    """`first` is the entry's name, if it is a declared command."""
    folder, declared, code = source.folder, source.declared, source.code
    mentions = find_mentions(code)
    is_project = environment.uses_project(draft, source, mentions)
    if not is_project and declared.version:
        draft.put("app.version", declared.version)
    if command:
        translate(command, draft, folder, code, mentions)
        follow_the_script(draft, code, mentions)
        if command.tool == "nuitka":
            draft.note("The app's source ships. To keep it private, replace ship-source by [build] hide-source = true.")
    file = environment.requirements_file(draft, source, is_project=is_project)
    listed = dependencies.listed_text(folder, filter(None, [file]))
    listed += "\n" + environment.declared_requirements(declared, ())
    is_installed = is_project and source.is_in_package(code.start)
    server = None
    if not (first or command):
        server = find_server(folder, source.entry, code, dependencies.names_in(listed), is_installed=is_installed)
    if server:
        server.write_into(draft)
    environment.add_environment(
        draft, source, file, server.requirements if server else [], index, is_project=is_project
    )
    _add_data(draft, source, mentions, is_project=is_project, is_served=server is not None)
    _name_app(draft, source, first, keeps_stem=command is not None)
    if first:
        environment.add_commands(draft, source, first)
    _add_window_case(draft, source, first)
    _note_code(draft, code, is_project=is_project)


def _from_published(folder: Path, own: Declarations, request: Requirement, index: Index) -> Draft:
    files = dependencies.requirements_files(folder, folder, own)
    # A mistyped name must not fetch a stranger's package.
    local = [*own.commands, *(path.name for path in folder.glob("*.py"))]
    if not files and not request.specifier and (local or any(folder.glob("*/__init__.py"))):
        nearest = suggestion(request.name, local) or suggestion(f"{request.name}.py", local)
        raise UsageError(
            f"{request.name} is not a script, package or command in {folder}.",
            f"Did you mean {nearest}?" if nearest else "For a published package, run this in an empty folder.",
        )
    file, draft = next(iter(files), None), _begin("_", folder)
    listed = folder / file if file and file.endswith((".txt", ".in")) else [str(each) for each in own.dependencies]
    if file and not listed:
        raise UsageError(f"init cannot look up commands in {file}.", 'Name the entry, as in "package.module:main".')
    usual = dependencies.choose_python(draft, folder, own.requires_python)
    with find_published(request, listed, index, usual) as found:
        declared = found.declared
        python = dependencies.choose_python(draft, folder, declared.requires_python)
        entries = [each for each in (found.entry, *declared.commands.values()) if Draft().put("app.entry", each)]
        if not (draft.put("app.entry", found.entry) and draft.put("app.name", found.command)):
            raise no_entry(found.entry, folder)
        source = Source(found.folder, declared, found.entry, read_code(found.folder, entries))
        draft.put("app.version", declared.version)
        extras = [] if file or request.extras else environment.add_extras(draft, source, (), index, python)
        if declared.extras and not draft.extras:
            draft.note(f"{declared.name} has extras, which the requirements choose: {', '.join(declared.extras)}.")
        request.name, request.extras = declared.name, request.extras or set(extras)
        exact = str(request) if request.specifier or request.url else f"{request}=={declared.version}"
        draft.put("environment.requirements", file or [exact])
        installed = environment.declared_requirements(declared, request.extras & declared.extras.keys())
        dependencies.add_library_settings(draft, source.code, installed, source.needed_at_start(found.entry))
        environment.add_commands(draft, source, found.command)
        _add_window_case(draft, source, found.command)
    return draft


def _add_data(draft: Draft, source: Source, mentions: Mentions, *, is_project: bool, is_served: bool) -> None:
    folder, code = source.folder, source.code
    if not is_project:
        add_named_paths(draft, folder, code, mentions)
        add_models(draft, folder, mentions)
    else:
        # The backend decides a package's data. An installed command's relative paths and models are its user's.
        paths = [named for named in mentions.paths if named.from_cwd or not source.is_in_package(named.file)]
        is_script_app = is_served or not source.is_in_package(code.start)
        sure = [named for named in paths if is_served or not source.is_in_package(named.file)]
        add_named_paths(draft, folder, code, replace(mentions, paths=sure))
        guessed = draft if is_script_app else Draft()
        add_models(guessed, folder, mentions)
        if not is_script_app:
            add_named_paths(guessed, folder, code, replace(mentions, paths=[n for n in paths if not n.is_written]))
            for entry in guessed.data:
                draft.add_data(replace(entry, is_guess=True))
            if "app.cwd" in guessed.values and any(entry.source for entry in guessed.data):
                draft.guess("app.cwd", "bundle", guessed.comments["app.cwd"])
    for name in [] if is_project and source.is_in_package(code.start) else list(heavy_folders(draft, folder, code)):
        if draft.add_data(DataEntry(name, "large, but the code does not name it", name, is_guess=True)):
            unless = " It ships only if the project's wheel holds it." if is_project else ""
            draft.note(f"{name} is large, but is not [[data]], since the code does not name it.{unless}")


def _name_app(draft: Draft, source: Source, command: str | None, *, keeps_stem: bool) -> None:
    """`keeps_stem` is for an executable that is already known by its script's name."""
    entry = source.entry
    stem = Path(entry).stem if is_script(entry) else re.split(r"[.:]", entry)[0]
    choices = [draft.values.get("app.name"), command]
    choices += [stem] if stem != "__main__" and (keeps_stem or stem not in _SAYS_NOTHING) else []
    choices += [source.declared.name, source.folder.name, "app"]
    shipped = [*(entry.target for entry in draft.data), *draft.values.get("app.include", ())]
    if "app.cwd" in draft.values:  # a package that makes way for the executable is not where relative paths expect it
        shipped += [relative_to(source.code.base, file) for file in source.code.modules]
    taken = {path.split("/")[0].casefold() for path in shipped}
    for choice in filter(None, choices):
        name = re.sub(r"[^\w .+-]+", "-", str(choice))[:_LONGEST_NAME].strip(" .+-")
        comment = f"a folder in the bundle has the name {name}" if name.casefold() in taken else ""
        while name.casefold() in taken:
            name += "-app"
        if draft.put("app.name", name, comment):
            return


def _add_window_case(draft: Draft, source: Source, command: str | None) -> None:
    toolkits = {name.partition(".")[0] for name in source.needed_at_start(source.entry)} & set(_WINDOW_TOOLKITS)
    if toolkits and not draft.cases:
        doubt = "" if command in source.declared.windowed else "if the app opens its window with no arguments"
        draft.cases.append(Case({"name": "window", "stays-up": 5}, doubt))


def _note_code(draft: Draft, code: Code, *, is_project: bool) -> None:
    for path, module in code.modules.items():
        if not module.is_parsed and not is_project:
            draft.note(f"{path.name} could not be parsed, so what it imports and opens is unknown.")
        marks = (module.uses | module.strings) & {"sys._MEIPASS", "_MEIPASS", "sys.frozen", "__compiled__"}
        if marks:
            draft.note(f"{path.name} looks at {min(marks)}; `Path(__file__).parent` finds data, frozen or not.")
