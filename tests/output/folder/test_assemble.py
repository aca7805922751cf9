import hashlib
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from freezer.base import renames
from freezer.base.errors import BuildError, UsageError
from freezer.base.files import hash_file, remove
from freezer.base.progress import Progress
from freezer.build.data.files import find_data, plan_data
from freezer.build.plan import Part, Plan
from freezer.cache.layer import make_layer
from freezer.cache.store import Cache, DamagedEntry
from freezer.manifest import Manifest, read_manifest
from freezer.manifest.identical import stored_size
from freezer.manifest.model import MANIFEST_NAME
from freezer.output.folder import assemble as assembling
from freezer.output.folder import survey
from freezer.output.folder.previous import manifest_before
from tests.build.folders import recipe_in, write

DATA = '[[data]]\nsource = "assets"\n[[data]]\nsource = "out"\nwritable = true\n'
EMULATOR = """
import mmap, sys
with open(sys.argv[1]) as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ):
    print(input(), flush=True)
    sys.stdin.read()
"""


@dataclass
class Site:
    folder: Path
    cache: Cache

    @property
    def bundle(self) -> Path:
        return self.folder / "dist/tool"

    def build(self, tables: str = DATA, plan: Part | None = None, **options) -> Manifest:
        plan = plan or Part()
        plan.add_bytes("_internal/runtime.bin", b"runtime", "program", "freezer")
        data = find_data(recipe_in(self.folder, tables), {}, self.bundle.parent)
        plan_data(plan, data)
        described = Manifest(
            *("tool", "1.0", "pyinstaller", "linux-x86_64", "tool", "_internal/python", 1),
            data=tuple(found.described for found in data),
            folders=tuple(sorted(plan.folders)),
        )
        return assembling.assemble(Plan().plus(plan), self.bundle, described, self.cache, Progress(), **options)

    def text(self, path: str) -> str:
        return (self.bundle / path).read_text()


@pytest.fixture
def site(tmp_path: Path, cache: Cache) -> Site:
    write(tmp_path, {"assets/a": "aaa", "assets/b": "bbb", "out/seed": "seed"})
    made = Site(tmp_path, cache)
    made.build()
    return made


def test_the_manifest_describes_copies(site: Site) -> None:
    entry = read_manifest(site.bundle).files["assets/a"]
    assert (entry.size, entry.sha256) == (3, hashlib.sha256(b"aaa").hexdigest())
    assert not (site.bundle / "assets/a").samefile(site.folder / "assets/a")


def test_only_a_changed_file_is_copied_even_with_its_old_size_and_time(site: Site) -> None:
    source = site.folder / "assets/b"
    os.utime(source, (1000, 1000))
    site.build()
    inode = (site.bundle / "assets/a").stat().st_ino
    source.with_name("new").write_text("BBB")
    os.utime(source.with_name("new").replace(source), (1000, 1000))
    site.build()
    assert (site.text("assets/b"), (site.bundle / "assets/a").stat().st_ino) == ("BBB", inode)


def test_a_tampered_bundle_is_repaired(site: Site) -> None:
    write(site.bundle, {"assets/a": "AAA", "_internal/runtime.bin": "RUNTIME", "_internal/stray": ""})
    site.build()
    assert (site.text("assets/a"), site.text("_internal/runtime.bin")) == ("aaa", "runtime")
    assert not (site.bundle / "_internal/stray").exists()
    kept = ["assets/a", "_internal/runtime.bin", "_internal/stray"]
    assert [site.text(f"../tool.kept/1/{path}") for path in kept] == ["AAA", "RUNTIME", ""]


@pytest.mark.parametrize("forgets", [False, True])
@pytest.mark.parametrize("source", ["aaa", "new", None])
def test_what_the_app_changed_in_a_shipped_file_is_never_lost(site: Site, source, forgets) -> None:
    for number, text in enumerate(["one", "two"], 1):
        write(site.bundle, {"assets/a": text})
        remove(site.folder / "assets/a")
        write(site.folder, {"assets/a": source} if source else {})
        if forgets:
            remove(site.cache.root)
        site.build()
        assert site.text(f"../tool.kept/{number}/assets/a" if source else "assets/a") == text
        assert not source or site.text("assets/a") == source


def test_a_rebuild_reads_only_what_changed(site: Site, monkeypatch) -> None:
    time.sleep(0.03)  # a tick of the file system's clock
    site.build()
    read = []
    monkeypatch.setattr(survey, "hash_file", lambda path: read.append(path) or hash_file(path))
    write(site.folder, {"assets/a": "new"})
    site.build()
    assert read == [str(site.folder / "assets/a")]
    assert os.listdir(site.bundle.parent) == ["tool"]


@pytest.mark.parametrize("is_native", [True, False])
def test_files_are_not_replaced_under_a_running_app(site: Site, is_native) -> None:
    def plan(code: bytes) -> Part:
        made = edited(code)
        made.add_users_file("_internal/python", shutil.which("cat"), "program", "python")
        return made

    site.build(plan=plan(b"1"))
    program = site.bundle / "_internal/python"
    command = [program] if is_native else [sys.executable, "-c", EMULATOR, program]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as app:
        print("started", file=app.stdin, flush=True)
        app.stdout.readline()
        site.build(plan=plan(b"1"), is_native=is_native)
        with pytest.raises(BuildError, match="is running"):
            site.build(plan=plan(b"2"), is_native=is_native)
        assert site.text("_internal/app.bin") == "1"
    site.build(plan=plan(b"2"), is_native=is_native)
    assert site.text("_internal/app.bin") == "2"


def test_what_the_app_wrote_survives_every_rebuild(site: Site) -> None:
    write(site.bundle, {"out/seed": "grown", "out/run/model": "model", "out/empty/": "", "assets/cache": "cache"})
    (site.bundle / "out/latest").symlink_to("run")
    write(site.folder, {"out/seed": "another seed"})
    for tables in (DATA, DATA, ""):
        site.build(tables)
        assert list(map(site.text, ["out/seed", "out/latest/model", "assets/cache"])) == ["grown", "model", "cache"]
        assert (site.bundle / "out/empty").is_dir()


def test_a_seed_that_the_app_left_alone_follows_its_source(site: Site) -> None:
    write(site.folder, {"out/seed": "another seed"})
    site.build()
    assert site.text("out/seed") == "another seed"


def test_a_database_is_not_parted_from_its_journal(site: Site) -> None:
    write(site.bundle, {"out/seed-wal": "journal"})
    write(site.folder, {"out/seed": "another seed"})
    site.build()
    assert (site.text("out/seed"), site.text("out/seed-wal")) == ("seed", "journal")


@pytest.mark.parametrize("changed", [{}, {"assets/a": "mine"}])
def test_a_database_that_is_replaced_takes_its_journal_along(site: Site, changed) -> None:
    write(site.bundle, {"assets/a-wal": "journal", **changed})
    write(site.folder, {"assets/a": "new"})
    site.build()
    assert site.text("assets/a") == "new" and not (site.bundle / "assets/a-wal").exists()
    kept = [site.text(f"../tool.kept/1/assets/{name}") for name in ("a", "a-wal")]
    assert kept == [changed.get("assets/a", "aaa"), "journal"]


def test_a_writable_file_stays_with_its_journal(site: Site) -> None:
    tables = '[[data]]\nsource = "out/seed"\nwritable = true\n'
    site.build(tables)
    write(site.bundle, {"out/seed-wal": "journal"})
    write(site.folder, {"out/seed": "new"})
    site.build(tables)
    assert (site.text("out/seed"), site.text("out/seed-wal")) == ("seed", "journal")


def test_an_output_gives_way_to_a_new_file(site: Site) -> None:
    write(site.bundle, {"assets/c": "the app's"})
    write(site.folder, {"assets/c": "shipped"})
    site.build()
    assert (site.text("assets/c"), site.text("../tool.kept/1/assets/c")) == ("shipped", "the app's")


def test_changing_to_a_link_and_back_never_touches_the_source(site: Site) -> None:
    write(site.bundle, {"out/result": "result"})
    site.build(DATA.replace("writable = true", 'mode = "link"'))
    assert (site.bundle / "out").is_symlink()
    site.build()
    assert os.listdir(site.folder / "out") == ["seed"]
    assert not (site.bundle / "out/seed").samefile(site.folder / "out/seed")
    assert site.text("../tool.kept/1/out/result") == "result"


def test_outputs_survive_a_damaged_manifest(site: Site) -> None:
    write(site.bundle, {MANIFEST_NAME: "{", "out/seed": "grown"})
    site.build()
    assert site.text("out/seed") == "grown"


def test_a_bundle_that_was_moved_and_linked_is_rebuilt_where_it_is(site: Site) -> None:
    elsewhere = site.bundle.rename(site.folder / "elsewhere")
    site.bundle.symlink_to(elsewhere)
    write(site.folder, {"assets/a": "new"})
    site.build()
    assert site.bundle.is_symlink()
    assert (elsewhere / "assets/a").read_text() == "new"


@pytest.mark.parametrize("mishap", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_build_that_breaks_off_leaves_the_one_before(
    site: Site, monkeypatch: pytest.MonkeyPatch, mishap: BaseException
) -> None:
    def fail(*arguments: object) -> None:
        raise mishap

    write(site.folder, {"assets/a": "new"})
    monkeypatch.setattr(assembling, "copy_and_hash", fail)
    with pytest.raises(type(mishap)):
        site.build()
    assert (site.text("assets/a"), os.listdir(site.bundle.parent)) == ("aaa", ["tool"])


def test_a_damaged_cache_file_never_ships(site: Site) -> None:
    earlier = Cache(site.cache.root)
    layer = make_layer(earlier, "a", lambda writer: writer.write("_internal/a", b"good"), None)
    Path(layer.source_of("_internal/a")).write_bytes(b"evil")
    plan = Part()
    plan.add_layer(layer, "dependencies", "a")
    with pytest.raises(DamagedEntry):
        site.build(plan=plan)


def test_a_name_cannot_be_both_file_and_folder(site: Site) -> None:
    with pytest.raises(BuildError, match="assets/a would be both"):
        site.build(DATA + '[[data]]\nsource = "assets/b"\ntarget = "assets/a/b"')


def test_only_an_empty_folder_or_a_bundle_may_be_replaced(tmp_path: Path) -> None:
    write(tmp_path, {"empty/": "", "file": "", "folder/mine": ""})
    assert manifest_before(tmp_path / "empty") is None
    for name in ("file", "folder"):
        with pytest.raises(UsageError, match="did not make it"):
            manifest_before(tmp_path / name)


def edited(code: bytes) -> Part:
    plan = Part()
    plan.add_bytes("_internal/lib/pkg/module.py", b"library", "dependencies", "pkg")
    plan.add_bytes("_internal/app.bin", code, "program", "app")
    return plan


def test_an_edit_keeps_the_libraries_whole_and_drops_what_strayed_there(site: Site) -> None:
    site.build(plan=edited(b"1"))
    site.build(plan=edited(b"2"))
    assert (site.text("_internal/app.bin"), site.text("_internal/lib/pkg/module.py")) == ("2", "library")
    assert not (site.bundle / "_internal/lib").is_symlink()
    assert [path.name for path in site.bundle.parent.iterdir()] == ["tool"]

    (site.bundle / "_internal/lib/pkg/stray.py").touch()
    site.build(plan=edited(b"3"))
    assert not (site.bundle / "_internal/lib/pkg/stray.py").exists()


def test_a_library_follows_its_plan_and_is_repaired(site: Site) -> None:
    site.build(plan=edited(b"1"))
    module = site.bundle / "_internal/lib/pkg/module.py"
    for damage in (lambda: module.write_text("LIBRARY"), lambda: module.chmod(0o755), module.unlink):
        os.utime(module, (1000, 1000))
        site.build(plan=edited(b"1"))
        time.sleep(0.02)  # a tick of the file system's clock
        damage()
        site.build(plan=edited(b"1"))
        assert (module.read_text(), module.stat().st_mode & 0o777) == ("library", 0o644)
    plan = edited(b"1")
    plan.add_bytes("_internal/lib/pkg/module.py", b"upgrade", "dependencies", "pkg")
    site.build(plan=plan)
    assert module.read_text() == "upgrade"


def test_a_running_app_keeps_its_folders(site: Site) -> None:
    top, out = (os.open(site.bundle / name, os.O_RDONLY) for name in (".", "out"))
    site.build(plan=edited(b"2"))
    for folder, name in ((top, "out/relative"), (top, "log"), (out, "held")):
        os.close(os.open(name, os.O_CREAT | os.O_WRONLY, dir_fd=folder))
    assert sorted(os.listdir(site.bundle / "out")) == ["held", "relative", "seed"]
    assert (site.bundle / "log").exists()


def test_what_the_app_writes_while_files_are_staged_survives(site: Site, monkeypatch: pytest.MonkeyPatch) -> None:
    def copy_while_the_app_writes(*arguments: object) -> str:
        write(site.bundle, {"out/seed": "grown", "out/late": "late"})
        return copy(*arguments)

    copy = assembling.copy_and_hash
    monkeypatch.setattr(assembling, "copy_and_hash", copy_while_the_app_writes)
    write(site.folder, {"out/seed": "another seed"})
    site.build()
    assert (site.text("out/seed"), site.text("out/late")) == ("grown", "late")


def test_a_failed_rename_takes_back_those_before_it(site: Site, monkeypatch: pytest.MonkeyPatch) -> None:
    def copy_while_the_app_writes(*arguments: object) -> str:
        write(site.bundle, {"assets/z": "the app's"})
        return copy(*arguments)

    copy = assembling.copy_and_hash
    monkeypatch.setattr(assembling, "copy_and_hash", copy_while_the_app_writes)
    (site.folder / "assets/b").unlink()
    write(site.folder, {"assets/a": "new", "assets/z": "shipped"})
    with pytest.raises(BuildError, match="assets/z during the build"):
        site.build()
    assert list(map(site.text, ["assets/a", "assets/b", "assets/z"])) == ["aaa", "bbb", "the app's"]
    assert os.listdir(site.bundle.parent) == ["tool"]


@pytest.mark.parametrize("done", range(7))
def test_renames_that_a_power_cut_interrupted_are_taken_back(site: Site, monkeypatch, done: int) -> None:
    def cut_off(pairs: list[tuple[str, str]], journal: str, locks: object) -> None:
        Path(journal).write_bytes("".join(f"{path}\0" for pair in pairs for path in pair).encode())
        for pair in pairs[:done]:
            os.rename(*pair)
        raise KeyboardInterrupt

    before = read_manifest(site.bundle)
    write(site.folder, {"assets/a": "new a", "assets/b": "new b"})
    monkeypatch.setattr(renames, "rename_all", cut_off)
    with pytest.raises(KeyboardInterrupt):
        site.build()
    assert (site.text("assets/a"), site.text("assets/b"), read_manifest(site.bundle)) == ("aaa", "bbb", before)


def test_files_and_folders_change_places(site: Site) -> None:
    for shape in ({"assets/x/y/z": "deep"}, {"assets/x": "file"}, {"assets/x/y": "shallow"}, {"assets/x/y/z": ""}, {}):
        remove(site.folder / "assets")
        write(site.folder, {"assets/a": "aaa", **shape})
        site.build()
        trees = [top / "assets" for top in (site.bundle, site.folder)]
        assert len({frozenset(path.relative_to(tree) for path in tree.rglob("*")) for tree in trees}) == 1
        assert {path: site.text(path) for path in shape} == shape


def test_nothing_is_written_or_removed_through_a_link(site: Site) -> None:
    elsewhere = (site.bundle / "assets").rename(site.folder / "elsewhere")
    (site.bundle / "assets").symlink_to(elsewhere)
    (site.folder / "assets/b").unlink()
    write(site.folder, {"assets/a": "new"})
    site.build()
    assert {path.name: path.read_text() for path in elsewhere.iterdir()} == {"a": "aaa", "b": "bbb"}
    assert site.text("assets/a") == "new"


def test_stale_bytecode_of_the_app_goes(site: Site) -> None:
    write(site.bundle, {"__pycache__/app.cpython-311.pyc": ""})
    site.build()
    assert not (site.bundle / "__pycache__").exists()


def test_identical_dependencies_are_stored_once(site: Site) -> None:
    plan, content = Part(), b"x" * 5000
    for name in ("a/text", "b/text", "a/libx.so", "a/libx.so.1", "b/libx.so"):
        plan.add_bytes(f"_internal/{name}", content, "dependencies", "pkg")
    write(site.folder, dict.fromkeys(["assets/a", "assets/b", "out/seed"], content.decode()))
    manifest = site.build(plan=plan)
    inodes = {path: (site.bundle / path).stat() for path in manifest.files}
    linked = sorted(path.removeprefix("_internal/") for path, status in inodes.items() if status.st_nlink > 1)
    assert linked == ["a/libx.so", "a/libx.so.1", "a/text", "b/text"]
    assert stored_size(manifest.files) == sum({status.st_ino: status.st_size for status in inodes.values()}.values())


def test_source_date_epoch_dates_a_rebuilt_bundle(site: Site, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1000")
    site.build(plan=edited(b"1"))
    assert {path.stat().st_mtime for path in (site.bundle, *site.bundle.rglob("*"))} == {1000}
