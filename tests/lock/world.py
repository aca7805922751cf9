"""Fake wheels, indexes and projects, and a recipe that sees only those."""

import base64
import hashlib
import json
import os
import sys
import threading
import zipfile
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote

from freezer.base.progress import Progress
from freezer.cache.store import Cache
from freezer.lock.locking import ensure_lock
from freezer.lock.tags import marker_for
from freezer.python.install import app_environment
from freezer.python.requested import packages_for
from freezer.recipe import load_recipe
from freezer.target import PLATFORMS, Target
from freezer.target.host import host_platform

HOST = host_platform()

ANY = "py3-none-any"
LINUX = "py3-none-manylinux_2_17_x86_64"
ARM = "py3-none-manylinux_2_17_aarch64"
WINDOWS = "py3-none-win_amd64"
PYLOCK = 'lock-version = "1.0"\ncreated-by = "a test"\n'
TOOLS = {"pyinstaller": "6.22.3", "nuitka": "4.4.2", "pyinstaller-hooks-contrib": "1", "patchelf": "1"}

# Like setuptools, it leaves litter in the tree that it builds.
BACKEND = """
import pathlib, zipfile

def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    pathlib.Path("litter").touch()
    name, info = "mine-1.0-py3-none-any.whl", "mine-1.0.dist-info"
    with zipfile.ZipFile(pathlib.Path(wheel_directory, name), "w") as wheel:
        wheel.write("mine.py")
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\\nName: mine\\nVersion: 1.0\\nRequires-Dist: alpha")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(f"{info}/RECORD", f"mine.py,,\\n{info}/METADATA,,\\n{info}/WHEEL,,\\n{info}/RECORD,,\\n")
    return name
"""


def sha256(path):
    return "sha256:" + hashlib.sha256(path.read_bytes()).hexdigest()


def wheel(folder, name, version, *requires, tag=ANY, code="", extra_files=None):
    module = name.replace("-", "_")
    info = f"{module}-{version}.dist-info"
    files = {
        f"{module}.py": code or f"VERSION = {version!r}\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        + "".join(f"Requires-Dist: {one}\n" for one in requires),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        **(extra_files or {}),
    }
    record = ""
    for place, text in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")
        record += f"{place},sha256={digest},{len(text)}\n"
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{module}-{version}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for place, text in {**files, f"{info}/RECORD": f"{record}{info}/RECORD,,\n"}.items():
            archive.writestr(zipfile.ZipInfo(place), text)
    return path


def publish(index, name, *args, **options):
    return listed(wheel(index / name, name, *args, **options))


def listed(path):
    """Write the page of the package that `path` is a file of."""
    names = sorted(file for file in path.parent.iterdir() if file.name != "index.html")
    links = (f'<a href="{quote(file.name)}#{sha256(file).replace(":", "=")}">{file.name}</a>' for file in names)
    (path.parent / "index.html").write_text("\n".join(links))
    return path


def pylock_entry(path, more=""):
    name, version = path.name.split("-")[:2]
    file = f'{{url = "https://example.org/{path.name}", hashes = {{sha256 = "{sha256(path)[7:]}"}}}}'
    return f'[[packages]]\nname = "{name}"\nversion = "{version}"\nwheels = [{file}]\n{more}\n'


def project(folder, code="VALUE = 1\n"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "pyproject.toml").write_text(
        '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    )
    (folder / "backend.py").write_text(BACKEND)
    (folder / "mine.py").write_text(code)
    return folder


@contextmanager
def serving(folder, password=None, handler=SimpleHTTPRequestHandler):
    """Yields the address of a local server, and the list of paths that it is asked for."""
    asked = []

    class Handler(handler):
        def send_head(self):
            asked.append(self.path)
            expected = "Basic " + base64.b64encode(f"me:{password}".encode()).decode()
            if password and self.headers["Authorization"] != expected:
                return self.send_error(401)
            return super().send_head()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=str(folder))) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


class World(Progress):
    """A machine whose only index is a folder. It is also the observer, and keeps what it is told."""

    def __init__(self, root, monkeypatch):
        self.root, self.setenv = root, monkeypatch.setenv
        self.index, self.torch_index, self.app = root / "index", root / "torch-index", root / "my äpp"
        self.warnings, self.lines = [], []
        self.installs = 0
        for name in list(os.environ):
            if name.startswith(("PIP_", "UV_")):
                monkeypatch.delenv(name)
        self.setenv("PIP_CONFIG_FILE", os.devnull)
        self.setenv("PIP_INDEX_URL", self.index.as_uri())
        self.setenv("UV_CACHE_DIR", str(root / "uv-cache"))
        self.setenv("UV_NO_CONFIG", "1")
        self.setenv("UV_HTTP_RETRIES", "0")
        self.setenv("UV_PYTHON_DOWNLOADS", "never")
        self.setenv("FREEZER_TORCH_INDEX", self.torch_index.as_uri())
        for name, version in TOOLS.items():
            publish(self.index, name, version)
        self.app.mkdir()
        (self.app / "app.py").touch()

    def warn(self, text):
        self.warnings.append(text)

    def log(self, line):
        self.lines.append(line)

    def recipe(self, requirements=None, more="", interpreter="host"):
        lines = [f"requirements = {json.dumps(requirements)}"] if requirements else []
        lines += [f'interpreter = "{interpreter}"'] if interpreter and "use =" not in more else []
        path = self.app / "recipe.toml"
        path.write_text("\n".join(['[app]\nname = "app"\nentry = "app.py"\n[environment]', *lines, more, ""]))
        return load_recipe(path)

    def lock(self, recipe, locked=False, offline=False, platform=None, **options):
        return ensure_lock(recipe, platform or HOST, HOST, locked=locked, offline=offline, progress=self, **options)

    def lock_text(self):
        return (self.app / "recipe.lock").read_text(encoding="utf-8")

    def toolchain(self, platform=None):
        return OwnToolchain(Target(platform or host_platform(), "{}.{}".format(*sys.version_info)))

    def requested(self, recipe):
        packages = packages_for(recipe, self.lock(recipe), self.toolchain(), Cache(self.root / "cache"))
        return {one.name: one for one in packages}

    def install(self, recipe, offline=False, toolchain=None):
        self.installs += 1
        folder = self.root / f"environment-{self.installs}"
        folder.mkdir()
        toolchain = toolchain or self.toolchain()
        return app_environment(recipe, self.lock(recipe), toolchain, folder, offline=offline, progress=self)


@dataclass
class OwnToolchain:
    """The tests' own Python and compiler, for any target."""

    target: Target
    build_python: Path = Path(sys.executable)
    versions: tuple = ()
    compiler_requests: int = 0
    host = HOST

    def compiler_variables(self):
        self.compiler_requests += 1
        return {"CC": "the-locked-compiler"}


def pins(lock):
    """A version that has a file for each platform counts once."""
    platforms, users = [PLATFORMS[name] for name in lock.platforms], {}
    for platform in platforms:
        for one in lock.packages_on(platform):
            users.setdefault((one.name, one.version), []).append(platform)
    return {" ".join(filter(None, (*pin, marker_for(chosen, platforms)))) for pin, chosen in users.items()}


def files(lock, name):
    """By platform, the file that the lock names, with its hashes."""
    found = ((platform, one) for platform in lock.platforms for one in lock.packages_on(PLATFORMS[platform]))
    return {platform: (one.file, *one.hashes) for platform, one in found if one.name == name}


def named(path):
    return path.name, sha256(path)
