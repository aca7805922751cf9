import hashlib
import os
import re
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from freezer.base.errors import UsageError
from freezer.base.modules import module_name
from freezer.base.progress import Progress
from freezer.build import bytecode
from freezer.build.deps.import_graph import ImportGraph, Module, dump_index
from freezer.build.plan import Part, Plan, Planned
from freezer.build.slim import freshness
from freezer.build.slim.apply import apply_slim, unused_paths
from freezer.build.slim.file import Recording, Slim, Used, read_slim, render
from freezer.cache.store import Cache
from freezer.recipe import load_recipe
from freezer.size.usage import Usage
from freezer.target import LINUX_X86_64, WINDOWS_X86_64
from freezer.target.binary import Binary

SITE = "_internal/lib/python3.11/site-packages/"
WHEELS = {
    "kit": [
        *("kit/__init__.py", "kit/core.py", "kit/scanned.py", "kit/web/__init__.py", "kit/web/page.html"),
        *("kit/res/__init__.py", "kit/res/used.txt", "kit/res/unused.txt", "kit/listed/a.bin", "kit/LICENSE.txt"),
        *("kit/_fast.abi3.so", "kit.libs/libdep.so.1", "kit/libkernels_avx512.so", "kit/_vendor/six.py"),
    ],
    "idle": ["idle.py", "idle_data/cacert.pem"],
}
USAGE = Usage(
    frozenset({"kit", "kit.core", "six"}),
    frozenset(SITE + path for path in ("kit/scanned.py", "kit/res/used.txt", "kit/listed", "kit/_vendor/six.py")),
)
CONTENTS = {"kit": "1-a", "idle": "1-a"}
GONE = {
    *("kit/web/__init__.py", "kit/web/page.html", "kit/res/unused.txt", "kit/listed/a.bin", "kit/_fast.abi3.so"),
    *("kit.libs/libdep.so.1", "idle.py", "idle_data/cacert.pem", "_internal/lib/python3.11/tkinter/ttk.py"),
    "_internal/lib/python3.11/lib-dynload/_ssl.so",
}


def full_plan():
    plan = Part()
    plan.add_bytes("_internal/lib/python3.11/tkinter/ttk.py", b"tk", "program", "python")
    plan.add_bytes("_internal/lib/python3.11/csv.py", b"csv", "program", "python")
    for module in ("_hashlib", "_ssl"):
        plan.add_bytes(f"_internal/lib/python3.11/lib-dynload/{module}.so", b"", "program", "python")
    for name, paths in WHEELS.items():
        for path in (*paths, f"{name}-1.dist-info/METADATA"):
            content = path.encode()
            plan.files[SITE + path] = Planned(
                content, 5000, hashlib.sha256(content).hexdigest(), False, "dependencies", name
            )
        code = {SITE + path: b"code" for path in paths if path.endswith(".py")}
        plan.add_bytes(f"_internal/code/{name}.pack", bytecode.pack(code), "dependencies", name)
    for path, needed in (("kit/_fast.abi3.so", ["libdep.so.1"]), ("kit.libs/libdep.so.1", [])):
        plan.binaries[SITE + path] = ("kit", Binary(None, needed, [], [], False))
    return Plan().plus(plan)


class Build(Progress):
    """A recorded app, and builds that follow the recording."""

    def __init__(self, folder, padding=b""):
        (folder / "app.py").write_bytes(b"import kit\n")
        (folder / "in").mkdir()
        (folder / "in/text.txt").write_text("plain")
        (folder / "recipe.toml").write_text('[app]\nname = "a"\nentry = "app.py"\n[[smoke]]\nfiles = ["in"]\n')
        self.recipe, self.file = load_recipe(folder / "recipe.toml"), folder / "recipe.slim"
        self.app = SimpleNamespace(
            modules={"app.py": folder / "app.py"}, others={"app.ini": folder / "app.ini"}, package_data={}
        )
        self.cache = Cache(folder / "cache")
        (folder / "app.ini").write_bytes(b"mode = plain\n" + padding)
        inputs = (SITE + "own/mode.ini", "app.ini", "local.ini", "plugins")
        used = USAGE.by_distribution(SimpleNamespace(contents=full_plan().files), CONTENTS)
        recording = Recording(
            app=freshness.app_fingerprint(self.app),
            cases=freshness.cases_fingerprint(self.recipe),
            conditions=freshness.conditions_fingerprint(self.recipe, self.cache),
            inputs=inputs,
            input_contents=freshness.inputs_fingerprint(
                inputs, freshness.own_files(self.recipe, self.app, []), self.cache
            ),
            standard=("hashlib",),
            distributions=used,
        )
        self.slim = Slim(platforms={LINUX_X86_64.name: recording})
        self.file.write_text(render(self.slim, self.file))

    def warn(self, text):
        self.warnings.append(text)

    def gone(self, changed=None, platform=LINUX_X86_64, now_imports="", app_imports=frozenset()):
        def graph():
            indexes = {"python": dump_index({"tkinter": Module("_internal/lib/python3.11/tkinter/__init__.py", "")})}
            for name, paths in WHEELS.items():
                sources = (path for path in paths if path.endswith(".py"))
                imports = now_imports if name == (changed or "kit") else ""
                indexes[name] = dump_index({module_name(path): Module(SITE + path, imports) for path in sources})
            return ImportGraph(indexes, {})

        self.plan, self.warnings = full_plan(), []
        slim, contents = read_slim(self.recipe), CONTENTS | {changed: "2"}
        if recording := freshness.fresh_recording(slim, self.recipe, platform, self.app, [], self.cache, self):
            self.plan = apply_slim(self.plan, recording, slim.keep, self.recipe, contents, graph, app_imports, self)
        return {path.removeprefix(SITE) for path in full_plan().files.keys() - self.plan.files.keys()}

    def record(self, **distributions):
        """As if these had been there, or with None had not."""
        recording = self.slim.platforms[LINUX_X86_64.name]
        used = {name: each for name, each in (recording.distributions | distributions).items() if each}
        slim = Slim(platforms={LINUX_X86_64.name: recording.model_copy(update={"distributions": used})})
        self.file.write_text(render(slim, self.file))

    def keep(self, entries):
        self.file.write_text(self.file.read_text().replace("keep = []", f"keep = {entries}  # mine"))


@pytest.fixture
def build(tmp_path):
    return Build(tmp_path)


def test_only_what_was_used_or_must_stay_is_left(build):
    assert (build.gone(), build.warnings) == (GONE, [])
    assert build.plan.folders == {SITE + "kit/listed"}
    code = bytecode.unpack(build.plan.files["_internal/code/kit.pack"].source)
    assert set(code) == {SITE + path for path in ("kit/__init__.py", "kit/core.py", "kit/_vendor/six.py")}


def test_the_runtime_learns_the_line_that_keeps_each_thing(build):
    build.keep(["kit.core"])
    build.gone()
    assert set(build.plan.imports.left_out) == {"kit.web", "kit._fast", "idle", "tkinter", "_ssl"}
    assert 'keep = ["kit.core", "idle"]' in build.plan.imports.left_out["idle"][0]
    assert {SITE + "kit/web", SITE + "kit/res/unused.txt", SITE + "kit.libs/libdep.so.1"} < set(
        build.plan.imports.left_out_files
    )


@pytest.mark.parametrize(
    ("entry", "back"),
    [
        ("Idle", {"idle.py", "idle_data/cacert.pem"}),
        ("kit.web", {"kit/web/__init__.py", "kit/web/page.html"}),
        ("kit/web/*.html", {"kit/web/__init__.py", "kit/web/page.html"}),
        ("kit._fast", {"kit/_fast.abi3.so", "kit.libs/libdep.so.1"}),
        ("ssl", {"_internal/lib/python3.11/lib-dynload/_ssl.so"}),
        ("tkinter", {"_internal/lib/python3.11/tkinter/ttk.py"}),
    ],
)
def test_keep_brings_back_a_thing_and_what_it_needs(build, entry, back):
    build.keep([entry])
    assert (build.gone(), build.warnings) == (GONE - back, [])


def test_a_misspelt_keep_is_reported(build):
    build.keep(["kti"])
    assert build.gone() == GONE
    assert "'kti'" in build.warnings[0]


def test_an_intact_distribution_stays_whole(build):
    build.recipe = build.recipe.model_copy(update={"build": build.recipe.build.model_copy(update={"intact": ("Kit",)})})
    assert not any(path.startswith("kit") for path in build.gone())


def test_a_recording_for_another_platform_is_not_followed(build):
    assert build.gone(platform=WINDOWS_X86_64) == set()
    assert "windows" in build.warnings[0]


def test_a_new_version_lapses_only_its_own_entry(build):
    assert build.gone("kit") == {path for path in GONE if not path.startswith("kit")}
    assert "kit changed" in build.warnings[0]
    assert build.gone("idle") == {path for path in GONE if not path.startswith("idle")}


def test_an_entry_lapses_when_a_recorded_file_has_another_name(build):
    build.file.write_text(build.file.read_text().replace("kit/res/used.txt", "kit/res/used-311.txt"))
    assert not any(path.startswith("kit") for path in build.gone())


def test_what_a_new_version_imports_comes_back_with_its_files(build):
    assert build.gone("kit", now_imports="idle tkinter") == {"_internal/lib/python3.11/lib-dynload/_ssl.so"}


@pytest.mark.parametrize(
    ("path", "words"), [("app.py", "code"), ("app.ini", "reads"), ("local.ini", "reads"), ("plugins/new.ini", "reads")]
)
def test_after_an_edit_nothing_is_left_out(build, tmp_path, path, words):
    file = tmp_path / path.replace("/", "-")
    file.write_text("import idle")
    if path != "app.py":
        build.app.others[path] = file
    assert build.gone() == set()
    assert words in build.warnings[0]


def test_what_is_tried_in_place_of_a_removed_dependency_comes_back(build):
    build.record(fast=Used(contents="1", imported=("fast.py",)))
    assert build.gone(now_imports="idle") == GONE
    assert "idle.py" not in build.gone(now_imports="fast idle")
    assert "idle.py" not in build.gone(app_imports={"idle"})


def test_what_is_imported_along_with_a_new_dependency_comes_back(build):
    build.record(idle=None)
    assert "kit/web/__init__.py" in build.gone(now_imports="kit.web")
    assert "kit/web/__init__.py" not in build.gone(now_imports="idle kit.web")


def test_after_an_edit_of_a_cases_input_nothing_is_left_out(build, tmp_path):
    (tmp_path / "in/text.txt").write_text("other")
    assert build.gone() == set()


def test_after_a_new_exclusion_nothing_is_left_out(build):
    changed = build.recipe.build.model_copy(update={"exclude": ("kit.core",)})
    build.recipe = build.recipe.model_copy(update={"build": changed})
    assert build.gone() == set()


def test_the_first_contents_of_a_writable_target_are_inputs(build):
    item = SimpleNamespace(target="conf", writable=True)
    own = freshness.own_files(build.recipe, build.app, [SimpleNamespace(item=item, files={"conf/a.ini": "a.ini"})])
    usage = replace(USAGE, files=frozenset({"conf/a.ini", "conf/run-1234.log"}))
    assert usage.own_paths(SimpleNamespace(contents=own, data=[item]), own) == ("conf/a.ini",)


def test_after_a_change_of_the_cases_nothing_is_left_out(build):
    build.recipe = build.recipe.model_copy(update={"smoke": ()})
    assert build.gone() == set()


def test_line_ends_and_files_that_no_case_reads_do_not_count(build, tmp_path):
    build.app.modules["app.py"].write_bytes(b"import kit\r\n")
    build.app.others["app.ini"].write_bytes(b"mode = plain\r\n")
    build.app.others["README.md"] = tmp_path / "recipe.toml"
    assert (build.gone(), build.warnings) == (GONE, [])


def test_a_file_of_the_first_format_is_followed_and_then_written_in_the_present_one(build):
    lines = re.sub(r"conditions = .*\ninput_contents = .*\ninputs = [^]]*]\n", "", build.file.read_text())
    build.file.write_text(lines.replace("format = 2", "format = 1"))
    assert (build.gone(), build.warnings) == (GONE, [])
    assert "format = 2" in render(read_slim(build.recipe), build.file)


def test_a_distribution_that_picks_a_library_by_processor_stays_whole():
    files = full_plan().files
    usage = replace(USAGE, files=frozenset({SITE + "kit/libkernels_avx512.so"}))
    gone = unused_paths(files, usage.by_distribution(SimpleNamespace(contents=files)))
    assert {files[path].owner for path in gone} == {"idle"}


def test_without_a_file_trace_only_sources_go(build):
    used = replace(USAGE, files=None).by_distribution(SimpleNamespace(contents=full_plan().files))
    assert {"kit/res/unused.txt", "kit.libs/libdep.so.1"} < set(used["kit"].opened)
    assert "kit/web/__init__.py" not in (*used["kit"].opened, *used["kit"].imported)


def test_recording_again_keeps_the_users_lines_however_the_file_was_saved(build):
    build.keep(["idle"])
    text = build.file.read_text()
    build.file.write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    assert render(read_slim(build.recipe), build.file) == text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("keep = [", "not valid TOML"),
        ('keep = "a"', "keep: should be a list"),
        ("format = 3", "format 3"),
        ("kep = []", "kep"),
    ],
)
def test_a_broken_file_is_refused(build, text, words):
    build.file.write_text(text)
    with pytest.raises(UsageError, match=words):
        read_slim(build.recipe)


def test_an_edit_of_a_large_file_counts_although_its_size_and_time_stay(tmp_path):
    build, file = Build(tmp_path, padding=bytes(2 << 20)), tmp_path / "app.ini"
    time.sleep(0.05)  # only then is its digest kept
    assert build.gone() == GONE
    before = file.stat()
    file.write_bytes(file.read_bytes().replace(b"plain", b"fancy"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert build.gone() == set()


def test_the_data_in_the_projects_own_wheel_counts(build, tmp_path):
    build.app.package_data[SITE + "own/mode.ini"] = tmp_path / "app.ini"
    assert build.gone() == set()


def test_a_distributions_data_counts_and_its_native_code_does_not():
    def fingerprint(**hashes):
        files = {f"{SITE}kit/a.{suffix}": SimpleNamespace(sha256=hashes.get(suffix)) for suffix in ("py", "ini", "so")}
        return freshness.contents_fingerprint(SimpleNamespace(files=files, binaries={f"{SITE}kit/a.so": None}))

    assert fingerprint() == fingerprint(so="new")
    assert len({fingerprint(), fingerprint(py="new"), fingerprint(ini="new")}) == 3


@pytest.mark.parametrize(("recorded", "is_followed"), [("1", True), ("1-b", False)])
def test_an_entry_of_the_first_format_goes_by_the_code_alone(build, recorded, is_followed):
    build.record(idle=Used(contents=recorded))
    assert ("idle.py" in build.gone()) == is_followed
