"""An installed environment, and the files of each distribution in it. It may be for another platform."""

import base64
import csv
import json
import os
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import EntryPoints, PathDistribution
from pathlib import Path

from packaging.utils import canonicalize_name

from freezer.base.errors import BuildError, UsageError
from freezer.base.text import read_text
from freezer.lock.existing import python_in, site_packages_in
from freezer.python.conda_meta import CondaDistribution, conda_distributions
from freezer.python.editable import editable_sources, is_redirect

# They name the build machine's paths and URLs, or the time.
INSTALLER_FILES = ("INSTALLER", "REQUESTED", "direct_url.json", "uv_cache.json", "uv_build.json")
# In the prefix: for each distribution, its wheel's version of the files that are not installed as the wheel has them.
ORIGINALS = ".originals"
_ENVIRONMENT_FILES = ("_virtualenv.py", "_virtualenv.pth", "README.txt", "conda-site.pth")


@dataclass(frozen=True)
class InstalledFile:
    source: Path
    path: str  # relative to site-packages, so it may start with ../
    sha256: str | None  # from RECORD, where that can be trusted


@dataclass(frozen=True)
class Environment:
    prefix: Path

    @property
    def python(self) -> Path:
        return python_in(self.prefix)

    @property
    def scripts(self) -> Path:
        return self.prefix / ("Scripts" if self.site_packages.parent.name == "Lib" else "bin")

    @cached_property
    def site_packages(self) -> Path:
        found = site_packages_in(self.prefix)
        if found is None:
            raise BuildError(f"{self.prefix} has no site-packages.", "Delete that folder and build again.")
        return found

    @cached_property
    def metadata_folders(self) -> dict[str, Path]:
        folders = sorted(self.site_packages.glob("*.dist-info"))
        return {canonicalize_name(folder.stem.rpartition("-")[0]): folder for folder in folders}

    @cached_property
    def _from_conda(self) -> dict[str, CondaDistribution]:
        def is_replaced(name: str) -> bool:
            installer = self.metadata_folders.get(name, self.prefix) / "INSTALLER"
            return installer.is_file() and installer not in found[name].files and "conda" not in read_text(installer)

        found = conda_distributions(self.prefix)
        return {name: one for name, one in found.items() if not is_replaced(name)}

    def versions(self) -> dict[str, str]:
        """The version of every installed distribution, by normalised name."""
        found = {name: folder.stem.rpartition("-")[2] for name, folder in self.metadata_folders.items()}
        found |= {name: one.version for name, one in self._from_conda.items()}
        for legacy in (*self.site_packages.glob("*.egg-link"), *self.site_packages.glob("*.egg-info")):
            name = legacy.stem.split("-")[0] if legacy.suffix == ".egg-info" else legacy.stem
            owned = (file for one in self._from_conda.values() for file in one.files)
            if canonicalize_name(name) not in found and not any(file.is_relative_to(legacy) for file in owned):
                raise UsageError(
                    f"{legacy} was installed by setup.py, which keeps no list of its files.",
                    f"Install {name} again with `pip install --use-pep517 --force-reinstall`.",
                )
        return found

    def entry_points(self, name: str) -> EntryPoints:
        folder = self.metadata_folders.get(canonicalize_name(name))
        if folder is None:
            lists = (file.source for file in self.files(name) if file.path.endswith("-info/entry_points.txt"))
            folder = next((file.parent for file in lists), None)
        return PathDistribution(folder).entry_points if folder else EntryPoints(())

    def files(self, name: str) -> list[InstalledFile]:
        """What a distribution brings, without the installer's notes; for an editable one, its real sources."""
        name = canonicalize_name(name)
        originals = self.prefix / ORIGINALS / name
        has_originals, files = originals.is_dir(), {}
        for path, digest in self._listed(name).items():
            folder, _, base = path.rpartition("/")
            source = os.path.normpath(f"{self.site_packages}/{path}")  # not pathlib, which is slow for 15,000 files
            if has_originals and (original := originals / os.path.relpath(source, self.prefix)).is_file():
                source = str(original)
            is_note = base in INSTALLER_FILES and folder.endswith(".dist-info")
            if not is_note and "__pycache__" not in path.split("/") and os.path.isfile(source):
                files[path] = InstalledFile(Path(source), path, digest)
        if (metadata := self.metadata_folders.get(name)) and name not in self._from_conda and _is_editable(metadata):
            redirects = [file.source for file in files.values() if is_redirect(file.path)]
            files = {path: file for path, file in files.items() if not is_redirect(path)}
            sources = editable_sources(redirects, metadata)
            files |= {path: InstalledFile(source, path, None) for path, source in sources.items()}
        return [files[path] for path in sorted(files)]

    def unrecorded_files(self) -> list[InstalledFile]:
        """Those in site-packages that no distribution lists: downloaded models, sitecustomize.py, copies by hand."""
        listed = {path for name in self.versions() for path in self._listed(name)} | set(_ENVIRONMENT_FILES)
        found = []
        for folder, folders, names in os.walk(self.site_packages, followlinks=True):
            here = Path(folder)
            is_loop = here.is_symlink() and here.parent.resolve().is_relative_to(here.resolve())
            folders[:] = [name for name in folders if not (is_loop or name == "__pycache__" or name.endswith("-info"))]
            for source in (here / name for name in names if not is_loop):
                if (path := source.relative_to(self.site_packages).as_posix()) not in listed and source.is_file():
                    found.append(InstalledFile(source, path, None))
        return sorted(found, key=lambda file: file.path)

    def _listed(self, name: str) -> dict[str, str | None]:
        if conda := self._from_conda.get(name):
            return {self._relative(file): None for file in conda.files}
        folder = self.metadata_folders.get(name)
        if folder is None or not (folder / "RECORD").is_file():
            raise BuildError(f"{self.prefix} has no record of the files of {name}.", f"Install {name} again with pip.")
        return {self._relative(row[0]): _hex_digest(row[1]) for row in read_record(folder)}

    def _relative(self, path: str | Path) -> str:
        normal = os.path.normpath(path)
        if os.path.isabs(normal) or normal.startswith(".."):
            normal = os.path.relpath(os.path.join(self.site_packages, normal), self.site_packages)
        return normal.replace(os.sep, "/")


def read_record(metadata: Path) -> list[list[str]]:
    """Rows of path, hash and size."""
    return [[*row, "", ""][:3] for row in csv.reader(read_text(metadata / "RECORD").splitlines()) if row]


def _hex_digest(recorded: str) -> str | None:
    kind, _, digest = recorded.partition("=")
    if kind != "sha256" or len(digest.rstrip("=")) != 43:
        return None
    return base64.urlsafe_b64decode(digest + "==").hex()


def _is_editable(folder: Path) -> bool:
    origin = folder / "direct_url.json"
    return origin.is_file() and bool(json.loads(read_text(origin)).get("dir_info", {}).get("editable"))
