"""Which of transformers' architectures `[transformers] models` keeps, read from its sources without importing it."""

import difflib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from freezer.base.errors import UsageError

MODELS = "transformers/models/"
_CONFIG_KEYS = re.compile(r"model_type|architectures|(tokenizer|processor)_class|(feature_extractor|_processor)_type")
_MODEL_CODE = ("modeling_", "modular_", "convert_")
_LARGEST_CONFIG = 16 << 20
_EXPORTS = re.compile(r"^__all__ = \[(.*?)\]", re.MULTILINE | re.DOTALL)
_FROM_IMPORT = re.compile(r"^[ \t]*from ([.\w]+) import (\([^)]*\)|.*)", re.MULTILINE)
_MAPPING_ROW = re.compile(r"""\(\s*"([\w-]+)",(.*?)\),\s*$""", re.MULTILINE | re.DOTALL)
_PREPROCESSOR = re.compile(r'"(\w+(?:Tokenizer|Processor|Extractor)\w*)"')
_TYPE_CHECKING_BLOCK = re.compile(r"^if TYPE_CHECKING:\n(?:(?:[ \t].*)?\n)*", re.MULTILINE)


@dataclass(frozen=True)
class Request:
    """`listed` must be architectures; `hints` are model types or class names that may be none."""

    listed: tuple[str, ...]
    hints: tuple[str, ...]


@dataclass(frozen=True)
class Selection:
    dropped_places: frozenset[str]
    dropped_modules: list[str]
    dropped_names: list[str]


def names_used_in(source: str) -> set[str]:
    """What code outside transformers takes from it."""
    names = set(re.findall(r"transformers(?<=\btransformers)\.(?:models\.)?(\w+)", source))
    for module, imported in _FROM_IMPORT.findall(source):
        if module.partition(".")[0] == "transformers":
            names.update(re.findall(r"\w+", imported))
    return names


def names_in_data(files: Mapping[str, str]) -> set[str]:
    """The model types and classes that the data's configuration files and remote code name."""
    names: set[str] = set()
    for place, source in files.items():
        if not place.endswith(("config.json", ".py")) or Path(source).stat().st_size > _LARGEST_CONFIG:
            continue
        text = Path(source).read_text(encoding="utf-8-sig", errors="replace")
        if place.endswith(".py"):
            names |= names_used_in(text)
            continue
        try:
            names.update(_configured(json.loads(text)))
        except ValueError:
            continue  # not a model's file
    return names


def _configured(value: object, wanted: bool = False) -> Iterable[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _configured(inner, bool(_CONFIG_KEYS.search(key)))
    elif isinstance(value, list):
        for inner in value:
            yield from _configured(inner, wanted)
    elif wanted and isinstance(value, str):
        yield from (value, value.removesuffix("Fast"))


def select(sources: Mapping[str, Path], request: Request) -> Selection:
    """`sources` are all of transformers' files, by their path below site-packages."""
    catalogue = _Catalogue(sources)
    for name in request.listed:
        if not catalogue.folder_of(name):
            near = difflib.get_close_matches(name.lower(), catalogue.files, n=1)
            raise UsageError(
                f"[transformers] models names {name!r}, which the locked transformers does not have.",
                f"Did you mean {near[0]!r}?" if near else "Use the model_type of the model's config.json.",
            )
    pending = {"auto", *map(catalogue.folder_of, (*request.listed, *request.hints)), *catalogue.imported_by_core()}
    kept: set[str] = set()
    while pending := (pending & catalogue.files.keys()) - kept:
        kept |= pending
        pending = {needed for folder in pending for needed in catalogue.needed_by(folder)}
    dropped = sorted(catalogue.files.keys() - kept)
    places = {place for folder in dropped for place in catalogue.files[folder]}
    if catalogue.imports_every_configuration():
        husks = set(dropped)
        places = {place for place in places if place.rpartition("/")[2].startswith(_MODEL_CODE)}
    else:
        husks = catalogue.searched_before(kept)
        places -= {f"{MODELS}{folder}/__init__.py" for folder in husks}
    modules = [f"{MODELS}{folder}" for folder in dropped if folder not in husks]
    modules += [place[:-3] for place in sorted(places) if place.split("/")[2] in husks and place.endswith(".py")]
    return Selection(
        frozenset(places),
        [module.replace("/", ".") for module in modules],
        sorted(name for name, folder in catalogue.home.items() if folder not in kept),
    )


class _Catalogue:
    def __init__(self, sources: Mapping[str, Path]) -> None:
        self._sources = sources
        self.files: dict[str, list[str]] = {}
        self.home: dict[str, str] = {}  # the folder that defines each exported name
        self._types: dict[str, str] = {}
        for place in sorted(sources):
            folder, inside, name = place.removeprefix(MODELS).partition("/")
            if not place.startswith(MODELS) or not inside:
                continue
            self.files.setdefault(folder, []).append(place)
            if name.endswith(".py") and not name.startswith("modular_"):
                text = self._text(place)
                exports = _EXPORTS.search(text, max(text.rfind("\n__all__"), 0))
                # Before transformers 4.50, only an architecture's __init__.py lists its names.
                listing = exports[1] if exports else text if name == "__init__.py" else ""
                for export in re.findall(r'"([A-Z]\w+)"', listing):
                    self.home.setdefault(export, folder)
                if name.startswith("configuration_"):
                    self._types.update(dict.fromkeys(re.findall(r'model_type(?:: str)? = "([\w-]+)"', text), folder))
        self._preprocessors = [
            (self.folder_of(model_type), self.home[name])
            for place in self.files.get("auto", ())
            for model_type, row in _MAPPING_ROW.findall(self._text(place))
            for name in _PREPROCESSOR.findall(row)
            if name in self.home
        ]

    def _text(self, place: str) -> str:
        return self._sources[place].read_text(encoding="utf-8", errors="replace") if place.endswith(".py") else ""

    def folder_of(self, name: str) -> str:
        folder = name.replace("-", "_")
        return folder if folder in self.files else self._types.get(name) or self.home.get(name, "")

    def _imported_by(self, place: str) -> Iterable[str]:
        package = place.split("/")[:-1]
        for module, imported in _FROM_IMPORT.findall(_TYPE_CHECKING_BLOCK.sub("", self._text(place))):
            level = len(module) - len(module.lstrip("."))
            parts = (package[: len(package) - level + 1] if level else []) + re.findall(r"\w+", module)
            if parts[:2] == ["transformers", "models"] and len(parts) > 2:
                yield parts[2]
            elif parts in (["transformers"], ["transformers", "models"]):
                yield from map(self.folder_of, re.findall(r"\w+", imported))

    def imported_by_core(self) -> set[str]:
        """Imports inside functions count only in the modules that every model runs through."""
        folders: set[str] = set()
        for place in self._sources:
            if place.startswith("transformers/") and not place.startswith(MODELS):
                tool = re.match(r"transformers/(cli/|commands/|convert_|integrations/|exporters/|testing_)", place)
                folders.update(() if tool else self._imported_by(place))
        return folders

    def needed_by(self, folder: str) -> set[str]:
        needed = {home for user, home in self._preprocessors if user == folder}
        for place in self.files[folder]:
            name = place.rpartition("/")[2]
            if not name.startswith(("modular_", "convert_")):
                needed.update(self._imported_by(place))
            if name.startswith("configuration_") and folder != "auto":
                # A composite model names its parts by their type.
                parts = re.findall(r'(?:CONFIG_MAPPING\[|"model_type",\s*|_config_type=)"([\w-]+)"', self._text(place))
                needed.update(map(self.folder_of, parts))
        return needed

    def searched_before(self, kept: set[str]) -> set[str]:
        """AutoTokenizer and its kin import each architecture that uses a class, in turn, until one defines it."""
        return {user for user, home in self._preprocessors if home in kept and user and user < home} - kept

    def imports_every_configuration(self) -> bool:
        """Older versions do so to load any one model, and some of their packages import others' tokenizers."""
        place = f"{MODELS}auto/auto_factory.py"
        return place in self._sources and "in cls._model_mapping.keys():" in self._text(place)
