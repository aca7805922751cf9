import subprocess
import zipfile

import pytest

from freezer.base.errors import BuildError, UsageError
from freezer.base.progress import KeptWarnings, Progress
from freezer.build import bytecode
from freezer.build.app.code import AppCode
from freezer.build.app.files import find_app_files
from freezer.build.app.leaks import check_source, without_copies
from freezer.build.app.reading import read_modules
from freezer.build.plan import Part, Plan
from freezer.target.layout import pack_path
from tests.build.folders import recipe_in, write

NUITKA = '[build]\nbackend = "nuitka"'
HIDDEN = '[build]\nbackend = "nuitka"\nhide-source = true'
PRICING = "def price_of_an_order(quantity):\n    discounted = quantity * 7 - quantity // 10\n    return discounted\n"


@pytest.fixture
def choose(tmp_path, toolchain, cache):
    def choose(files, more=""):
        write(folder := tmp_path / "project", files)
        recipe = recipe_in(folder, more)
        found = find_app_files(recipe, folder / "dist", [])
        return recipe, AppCode.choose(recipe, found, read_modules(found, folder, toolchain, cache, 0), Progress())

    return choose


def test_a_broken_module_stops_the_build_only_if_imported(choose):
    assert list(choose({"old.py": "\nprint 1"}, NUITKA)[1].modules) == ["app.py"]
    with pytest.raises(UsageError, match=r"old\.py .* line 2"):
        choose({"app.py": "import old"})


def test_with_the_source_a_template_and_a_module_for_another_python_ship_as_they_are(choose, toolchain):
    files = {"kit/__init__.py": "", "kit/{{ name }}/conf.py": "import {{ name }}", "kit/old.py": "print 1"}
    files["app.py"] = "import sys\nif sys.version_info < (3,):\n    import kit.old"
    assert files.keys() <= planned(choose(files, "ship-source = true")[1], toolchain, {}, False).files.keys()
    with pytest.raises(UsageError, match=r"old\.py is not valid"):
        choose({"app.py": "import kit.old"}, "ship-source = true")


def test_an_edit_is_seen_past_the_cache(choose):
    assert choose({"app.py": "import a"})[1].startup_imports == ("a",)
    assert choose({"app.py": "import b"})[1].startup_imports == ("b",)


def test_ship_source_refuses_an_unknown_module(choose):
    with pytest.raises(UsageError, match="'typo'"):
        choose({}, 'ship-source = ["typo"]')


def test_each_uncompiled_module_has_its_reason(choose):
    files = {
        "app.py": "import a, b",
        "a.py": "import numba\nnumba.njit",
        "b.py": "f = lambda: 1",
        "c.py": "",
        "d.py": "",
    }
    recipe, app = choose(files, f'{NUITKA}\nuncompiled = ["c"]')
    assert app.uncompiled(recipe, pickles_by_value=True) == {
        "a": "its source ships (numba)",
        "b": "cloudpickle or dill may send its functions to a worker",
        "c": "[build] uncompiled names it",
    }


def test_hide_source_names_a_module_that_needs_its_source(choose):
    with pytest.raises(UsageError, match=r"kernels \(numba\)"):
        choose({"app.py": "import kernels", "kernels.py": "import numba\nnumba.njit"}, HIDDEN)


def planned(app, toolchain, data, compiled=True):
    app.plan(plan := Part(), set(app.modules) if compiled else set(), toolchain.target, hides_source=False)
    for name, path in data.items():
        plan.add_users_file(name, path, "data", "assets")
    return Plan().plus(plan)


@pytest.mark.parametrize("name", ["copy.txt", "edited.py", "backup.zip", "pricing.cpython-311.pyc"])
def test_hide_source_finds_the_code_in_data(choose, toolchain, tmp_path, name):
    recipe, app = choose({"app.py": "import pricing", "pricing.py": PRICING}, HIDDEN)
    data = write(tmp_path, {"copy.txt": PRICING, "edited.py": "# old\n" + PRICING, "pricing.cpython-311.pyc": "x"})
    with zipfile.ZipFile(data.setdefault("backup.zip", tmp_path / "backup.zip"), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.py", PRICING)
    check_source(
        planned(app, toolchain, write(tmp_path, {"notes.txt": "price_of_an_order"})), app, recipe, (), Progress()
    )

    with pytest.raises(BuildError, match=rf"{name} \(the data 'assets'\)"):
        check_source(planned(app, toolchain, {name: data[name]}), app, recipe, (), Progress())


def test_hide_source_finds_bytecode(choose, toolchain):
    recipe, app = choose({"app.py": PRICING}, HIDDEN)
    with pytest.raises(BuildError, match=r"app\.py \(its bytecode\)"):
        check_source(planned(app, toolchain, {}, compiled=False), app, recipe, (), Progress())


def test_source_that_data_covers_gets_a_warning(choose, toolchain, tmp_path):
    recipe, app = choose({"app.py": "import models.net"}, NUITKA)
    progress = KeptWarnings(Progress())
    check_source(
        planned(app, toolchain, write(tmp_path, {"models/net.py": "", "other/a.py": ""})), app, recipe, (), progress
    )
    assert [warning.partition(",")[0] for warning in progress.warnings] == ["Source of the app ships as models/net.py"]


def test_the_globals_of_each_function_are_listed(choose):
    text = "def f(x):\n    return [A for _ in x]\ng = lambda: B\nh = lambda y: y + C\n"
    found = choose({"app.py": text})[1].modules["app.py"].summary.used_globals
    assert (found["f"], found["<lambda>:3"], found["<lambda>:4"]) == (["A"], ["B"], ["C"])


@pytest.mark.parametrize(
    ("more", "shipped"), [("", {"app", "pricing"}), ("ship-source = false", set()), (NUITKA, set())]
)
def test_source_ships_by_default_unless_the_backend_compiles(choose, more, shipped):
    assert choose({"app.py": "import pricing", "pricing.py": PRICING}, more)[1].with_source.keys() == shipped


def test_with_ship_source_off_a_copy_in_the_data_stops_the_build(choose, toolchain, tmp_path):
    recipe, app = choose({"app.py": "import pricing", "pricing.py": PRICING}, "ship-source = false")
    with pytest.raises(BuildError, match=r"backup\.py"):
        check_source(planned(app, toolchain, write(tmp_path, {"backup.py": PRICING})), app, recipe, (), Progress())


def test_an_installed_copy_of_the_app_is_dropped_with_its_bytecode(choose, toolchain):
    _, app = choose({"app.py": "import pricing", "pricing.py": PRICING}, "ship-source = false")
    part, code = Part(), {"site/pricing.py": b"1", "site/other.py": b"2"}
    for path, content in {**code, pack_path("mine"): bytecode.pack(code)}.items():
        part.add_bytes(path, content, "dependencies", "mine")
    plan = Plan().plus(part)
    assert without_copies(plan, app, {"mine"}, "site") is plan
    files = without_copies(plan, app, (), "site").files
    assert code.keys() & files.keys() == bytecode.unpack(files[pack_path("mine")].source).keys() == {"site/other.py"}


@pytest.mark.parametrize(
    ("code", "ignored", "meant"),
    [
        ("import local", "local.py", "local.py"),
        ("try:\n    from pkg import _version\nexcept ImportError:\n    pass", "pkg/_version.py", "pkg/_version.py"),
        ("from made.v1 import api", "made/v1/api.py", "made"),
        ("import fast", "fast.cpython-311-x86_64-linux-gnu.so", "fast.cpython-311-x86_64-linux-gnu.so"),
        ("import importlib\nimportlib.import_module('local')", "local.py", "local.py"),
        ("SETTINGS = 'pkg.local'", "pkg/local.py", "pkg/local.py"),
    ],
)
def test_an_ignored_module_that_the_app_imports_stops_the_build_with_the_line_to_add(choose, code, ignored, meant):
    files = {"app.py": code, "pkg/__init__.py": "", ignored: "", ".gitignore": meant}
    with pytest.raises(UsageError, match="git ignores") as raised:
        choose(files)
    line = raised.value.fix.splitlines()[0].partition("[app]: ")[2]
    found = choose({}, line)[1].files
    assert ignored in {*found.modules, *found.others}
    assert ignored not in choose({}, f'exclude = ["{meant}"]')[1].modules


def test_an_ignored_folder_that_is_named_like_a_library_stops_nothing(choose):
    files = {"app.py": "import wandb\nopen('local.json')", "wandb/run-1/app.py": "", "local.py": ""}
    assert list(choose(files | {".gitignore": "wandb\nlocal.py"})[1].modules) == ["app.py"]


def test_a_git_lfs_pointer_among_the_apps_files_is_refused(choose):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"
    with pytest.raises(UsageError, match=r"pkg/model\.pkl is a Git LFS pointer"):
        choose({"pkg/__init__.py": "", "pkg/model.pkl": pointer})


@pytest.mark.parametrize(
    ("name", "text", "code"),
    [
        (".env", "LIMIT=3", "from dotenv import load_dotenv"),
        ("secrets.json", "{}", "open('secrets.json')"),
        ("config.yaml", "token: hf_" + "ab" * 17, ""),
    ],
)
def test_the_recipe_must_decide_on_a_tracked_secret_that_the_app_may_need(choose, tmp_path, name, text, code):
    write(tmp_path / "project", {name: text, "template.yaml": "token: hf_" + "x" * 34})
    subprocess.run("git init -q && git add .", shell=True, cwd=tmp_path / "project", check=True)
    with pytest.raises(UsageError, match=f"^{name} seems to hold a secret"):
        choose({"app.py": code})
    assert name in choose({}, f'include = ["{name}"]')[1].files.others
    assert name not in choose({}, f'exclude = ["{name}"]')[1].files.others
