"""Installing, updating, repairing and uninstalling, and what becomes of the customer's files."""

import errno
import io
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from freezer.base.progress import Progress
from freezer.installer import linux, staging, store
from freezer.installer.contents import Version
from freezer.installer.errors import SetupError
from freezer.installer.setup import drivers
from freezer.installer.setup.web import Web
from freezer.manifest import read_manifest
from freezer.manifest.model import INITIAL_DATA, MANIFEST_NAME, DataTarget
from freezer.runtime.protocol import taskbar_id
from freezer.verify.contents import check_contents
from tests.installer.publisher import DATA, LIBRARY, Unfrozen, run_setup, tree
from tests.smoke.bundles import write

VARIANTS = ({}, {"variant": "old", "needs": "cuda>=11.8"}, {"variant": "gpu", "needs": "cuda>=12.8"})


def output_of(app):
    return subprocess.check_output([app / "app"], text=True).strip()


def test_an_app_is_installed_updated_across_versions_and_uninstalled(customer):
    customer.assert_is_built()
    customer.release("2", files={"gone/soon": "x"})
    customer.release("3", files={"empty": None, "new/file": "new", os.fsdecode(b"caf\xe9"): "x"})
    assert "3 is available" in customer.succeed("check")
    customer.host.sent = 0
    assert "updated from 1 to 3" in customer.succeed("update")
    assert customer.host.sent < len(LIBRARY) / 20
    customer.assert_is_built()
    assert "up to date" in customer.succeed("update")
    assert "newest" in customer.succeed("check")
    customer.host.asked.clear()
    customer.succeed("uninstall")
    assert os.listdir(customer.app.parent) == [] and not customer.host.asked


def test_the_folder_of_a_release_installs_with_no_network_and_no_key(publisher):
    for version in "12":
        folder = publisher.release(version, keys=[], release_url=None)
        publisher.succeed("install", program=folder / publisher.released[0].setup.file)
        publisher.assert_is_built()
    (publisher.app / "model/weights").unlink()
    publisher.succeed("repair")
    publisher.assert_is_built()
    assert not publisher.host.asked
    publisher.refuse("install", "is not beside this program")


@pytest.mark.parametrize("action", ["repair", "update", "install"])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda app: write(app, {"_internal/lib/large": LIBRARY[::-1]}),
        lambda app: shutil.rmtree(app / "model"),
        lambda app: (app / "app").chmod(0o644),
        lambda app: write(app, {MANIFEST_NAME: "{"}),
        lambda app: write(app, {"_setup/index.json": "", "_setup/state.json": ""}),
        lambda app: write(app, {"_setup/state.json": '{"name": "app", "version": "1", "key": "x"}'}),
        lambda app: write(app, {"_setup/state.json": '{"name": "app", "version": "1", "url": 3}'}),
    ],
)
def test_damage_is_repaired(customer, action, spoil):
    spoil(customer.app)
    customer.succeed(action)
    customer.assert_is_built()


def test_a_repair_takes_the_newest_version_only_if_its_own_is_gone(customer):
    customer.release("2", files={"model/weights": "retrained"})
    (customer.app / "_internal/lib/large").unlink()
    assert "1 is whole" in customer.succeed("repair")
    (customer.app / "model/weights").unlink()
    assert "updated from 1 to 2" in customer.succeed("repair")


def test_a_shipped_file_that_was_edited_is_set_aside(customer):
    for text in ("mine", "again"):
        write(customer.app, {"model/weights": text})
        assert "_setup/changed/model/weights" in customer.succeed("repair")
    assert sorted(path.read_text() for path in customer.app.glob("_setup/changed/model/*")) == ["again", "mine"]
    customer.assert_is_built()


@pytest.mark.parametrize(
    "touch",
    [
        lambda db: write(db, {"a.db": "rows"}),
        lambda db: write(db, {"a.db-wal": "rows"}),
        lambda db: (db / "a.db").unlink(),
    ],
)
def test_a_writable_target_that_the_app_has_touched_stays_whole(customer, touch):
    touch(customer.app / "db")
    before = tree(customer.app / "db")
    customer.release("2", files=dict.fromkeys(["db/b.db", f"{INITIAL_DATA}/db/b.db"], "new"))
    for action in ("update", "repair", "install"):
        customer.succeed(action)
        assert tree(customer.app / "db") == before
    customer.assert_is_built(without=("voices", "db"))


@pytest.mark.parametrize("is_writable", [True, False])
def test_a_database_that_is_a_target_by_itself_is_not_parted_from_its_journal(publisher, is_writable):
    def release(version):
        files = dict.fromkeys(["kb.db", *[f"{INITIAL_DATA}/kb.db"] * is_writable], version)
        publisher.release(version, data=(*DATA, DataTarget("kb.db", writable=is_writable)), files=files)

    release("1")
    publisher.succeed("install")
    write(publisher.app, {"kb.db-wal": "rows"})
    release("2")
    publisher.succeed("update")

    kept = publisher.app if is_writable else publisher.app / "_setup/changed"
    assert [(kept / name).read_text() for name in ("kb.db", "kb.db-wal")] == ["1", "rows"]
    assert (publisher.app / "kb.db-wal").exists() == is_writable


def test_a_touched_target_stays_whole_when_the_new_version_drops_it_or_makes_it_read_only(customer):
    before = tree(write(customer.app / "db", {"a.db-wal": "rows"}))
    customer.release(
        "2", data=(DataTarget("model"), DataTarget("db"), DATA[2]), files={f"{INITIAL_DATA}/db/a.db": None}
    )
    customer.refuse("update", "needs the name db/a.db")
    customer.release("3", data=(DATA[0], DATA[2]), files=dict.fromkeys(["db/a.db", f"{INITIAL_DATA}/db/a.db"]))
    customer.succeed("update")
    assert tree(customer.app / "db") == before


def test_a_deleted_file_comes_back_when_it_becomes_read_only(customer):
    (customer.app / "db/a.db").unlink()
    customer.release(
        "2", data=(DataTarget("model"), DataTarget("db"), DATA[2]), files={f"{INITIAL_DATA}/db/a.db": None}
    )
    customer.succeed("update")
    customer.assert_is_built()


def test_data_survives_an_uninstallation_unless_the_customer_says_otherwise(customer):
    write(customer.app, {"db/a.db-wal": "rows", "notes/mine.txt": "mine"})
    assert "still in" in customer.succeed("uninstall")
    left = {path for path, state in tree(customer.app).items() if state}
    assert left == {"db/a.db", "db/a.db-wal", "notes/mine.txt", "_setup/state.json"}
    customer.release("0.9", keys=[customer.new_key()])
    customer.succeed("install")
    assert (customer.app / "db/a.db").read_text() == "tables of 1" and output_of(customer.app) == "fine 0.9"
    customer.succeed("uninstall", "--delete-data")
    assert os.listdir(customer.app.parent) == []


def test_setup_takes_over_a_folder_that_was_unpacked_from_an_archive(publisher):
    publisher.release("1")
    write(shutil.copytree(publisher.dist / "0", publisher.app), {"db/a.db": "rows"})
    publisher.release("2")
    publisher.succeed("install")
    publisher.assert_is_built(without=("db",))
    assert (publisher.app / "db/a.db").read_text() == "rows"


@pytest.mark.parametrize("action", ["install", "uninstall"])
def test_a_folder_with_other_files_is_left_alone(publisher, action):
    publisher.release("1")
    write(publisher.app, {"thesis.txt": "mine"})
    said = run_setup(publisher.download(), action, "--silent", "--delete-data", "--folder", publisher.app)
    assert said.status == 1 and "holds other files" in said.text
    assert os.listdir(publisher.app) == ["thesis.txt"]


def test_a_running_app_is_left_alone(customer):
    customer.release("2")
    shutil.copy(shutil.which("cat"), customer.app / "db/cat")
    with subprocess.Popen([customer.app / "db/cat"], stdin=subprocess.PIPE) as app:
        for action in ("update", "uninstall"):
            customer.refuse(action, f"running, as process {app.pid}")


def test_optional_data_is_a_download_of_its_own(customer):
    assert not (customer.app / "voices").exists()
    customer.refuse("update", "Choose from: voices", "--with", "songs")
    customer.succeed("update", "--with", "voices")
    customer.release("2", files={"voices/one": "a better voice"})
    customer.succeed("update")
    customer.assert_is_built(without=())
    customer.succeed("update", "--without", "voices")
    assert not (customer.app / "voices").exists()


@pytest.mark.parametrize(
    ("offers", "chosen"),
    [({}, "default"), ({"cuda": [11, 7]}, "default"), ({"cuda": [12, 4]}, "old"), ({"cuda": [13, 0]}, "gpu")],
)
def test_the_driver_decides_the_variant_unless_the_customer_does(publisher, monkeypatch, offers, chosen):
    monkeypatch.setattr(drivers, "ask_drivers", lambda _: offers)
    folder = publisher.release("1", builds=VARIANTS)
    assert sum(pack.stat().st_size for pack in folder.glob("*.pack")) < 1.2 * len(LIBRARY)  # shared, at half the size
    assert f"The {chosen} build is chosen" in publisher.succeed("install")
    assert (read_manifest(publisher.app).variant or "default") == chosen
    publisher.refuse("update", "Choose from: default, old, gpu", "--variant", "tpu")
    publisher.succeed("update", "--variant", "old")
    publisher.release("2", builds=VARIANTS)
    for action in ("update", "install"):
        publisher.succeed(action)
        assert output_of(publisher.app) == "fine 2 old"


def test_a_driver_that_is_away_changes_no_variant_but_a_new_need_does(publisher, monkeypatch):
    offers = {"cuda": [12, 8]}
    monkeypatch.setattr(drivers, "ask_drivers", lambda _: offers)
    publisher.release("1", builds=VARIANTS)
    publisher.succeed("install")
    offers.clear()
    publisher.release("2", builds=VARIANTS)
    publisher.succeed("update")
    assert output_of(publisher.app) == "fine 2 gpu"
    publisher.release("3", builds=[{"variant": "gpu", "needs": "cuda>=13"}])
    publisher.refuse("update", "needs cuda>=13")


def test_a_change_in_a_large_file_costs_only_its_part_or_with_since_its_patch(publisher):
    weights = random.Random(2).randbytes(1_500_000).hex()
    first = publisher.release("1", files={"model/weights": weights})
    publisher.succeed("install")
    copy = shutil.copytree(publisher.app, publisher.top / "copy")
    for weights_now, options, most in ((f"{weights[:-1]}!", {}, 300_000), (f"!{weights}", {"since": (first,)}, 20_000)):
        shutil.rmtree(publisher.app)
        shutil.copytree(copy, publisher.app)
        publisher.release("2", files={"model/weights": weights_now}, options=options)
        publisher.host.sent = 0
        publisher.succeed("update")
        assert publisher.host.sent < most
        publisher.assert_is_built()


def test_an_edit_of_a_large_program_costs_little_where_the_folder_has_the_version_before(publisher):
    for version in ("1", "22"):
        files = {"compiled.so": version + random.Random(3).randbytes(200_000).hex()}
        publisher.release(version, files=files, options={"out": publisher.top / "served"})
        publisher.host.sent = 0
        publisher.succeed("install")
    assert publisher.host.sent < 20_000
    publisher.assert_is_built()


def test_the_installed_program_is_replaced_only_by_another_edition(customer, monkeypatch):
    customer.release("2")
    customer.host.asked.clear()
    customer.succeed("update")
    assert not [path for path, _ in customer.host.asked if path.endswith("-setup")]
    monkeypatch.setattr(Unfrozen, "edition", "second")
    customer.release("3")
    customer.succeed("update")
    assert b"second" in (customer.app / "_setup/setup").read_bytes()


def test_a_changed_setup_program_is_not_taken_and_stops_no_update(customer, monkeypatch):
    monkeypatch.setattr(Unfrozen, "edition", "second")
    (customer.release("2") / customer.released[0].setup.file).write_text("another")
    assert "this one stays" in customer.succeed("update")
    assert b"first" in (customer.app / "_setup/setup").read_bytes()
    customer.assert_is_built()


def test_with_no_address_an_update_comes_from_the_folder_that_was_installed_from(publisher):
    share = publisher.release("1", release_url=None, options={"out": publisher.top / "share"})
    publisher.succeed("install", program=share / publisher.released[0].setup.file)
    publisher.release("2", release_url=None, options={"out": share})
    assert "from 1 to 2" in publisher.succeed("update")


@pytest.mark.parametrize("address", ["http://[", "http://", "http://127.0.0.1:x/", "http://a..b/"])
def test_a_mistyped_address_is_named(address):
    with pytest.raises(SetupError, match="not a valid address"):
        Web(address, "")


def test_an_address_is_taken_as_a_browser_shows_it():
    assert str(Web("https://example.com/my app/café%201", "")) == "https://example.com/my%20app/caf%C3%A9%201/"


def test_menu_entries_and_commands_come_and_go_and_others_stay(publisher):
    home = Path(os.environ["HOME"])
    others = tree(write(home / ".local", {"bin/second": "mine", "share/applications/second.desktop": "mine"}))
    publisher.release(
        "1", files={"second": "", "viewer": ""}, commands={"second": "second", "viewer": "viewer"}, windowed=("viewer",)
    )
    publisher.succeed("install")
    entry = (home / ".local/share/applications/viewer.desktop").read_text()
    assert "Terminal=false" in entry and 'my \\\\$äpp \\\\"here\\\\"/viewer"\n' in entry
    assert sorted(os.listdir(home / ".local/bin")) == ["app", "second"]
    assert output_of(home / ".local/bin") == "fine 1"
    assert "up to date" in run_setup(publisher.download(), "--silent").text  # it finds the folder again
    publisher.succeed("uninstall")
    assert tree(home / ".local") == others


def test_the_text_mode_asks_and_needs_someone_to_answer(publisher, monkeypatch):
    monkeypatch.setattr(drivers, "ask_drivers", lambda _: {})
    publisher.release("1", builds=VARIANTS)
    for answers, status in (("", 1), (f"{publisher.app}\ntpu\ngpu\ny\n\n", 0)):
        monkeypatch.setattr(sys, "stdin", io.StringIO(answers))
        said = run_setup(publisher.download())
        assert said.status == status and ("--silent" in said.text) == bool(status)
    publisher.assert_is_built("2", without=())
    monkeypatch.setattr(sys, "stdin", io.StringIO("uninstall\ny\nn\n"))
    assert "is uninstalled" in run_setup(publisher.app / "_setup/setup").text


def test_too_little_space_is_found_before_the_download(customer, monkeypatch):
    customer.release("2", files={"model/more": LIBRARY + "!"})
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=100_000))
    customer.host.sent = 0
    customer.refuse("update", "not enough free space")
    assert customer.host.sent < 20_000


@pytest.mark.parametrize("place", [(store.Store, "_write"), (staging.Stage, "take"), (staging.Stage, "finish")])
def test_a_disk_that_fills_up_leaves_the_old_version_and_nothing_else(customer, monkeypatch, place):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    customer.release("2")
    monkeypatch.setattr(*place, full)
    customer.refuse("update", "Free some space")


def killed_at(moment, publisher, action, program):
    """Whether the action was killed before its `moment`th change to the disk."""
    changes = iter(range(moment, -1, -1))

    def count(event, arguments):
        is_write = event == "open" and isinstance(arguments[1], str) and arguments[1] != "r"
        is_change = is_write or event in ("os.mkdir", "os.link", "os.rename", "os.remove", "os.rmdir")
        if is_change and not next(changes):
            os._exit(9)

    if not (child := os.fork()):
        try:
            sys.addaudithook(count)
            publisher.run(action, program=program)
        finally:
            os._exit(0)
    return os.waitpid(child, 0)[1] != 0


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("action", ["install", "update", "uninstall"])
def test_a_kill_at_any_moment_loses_nothing(customer, monkeypatch, action):
    monkeypatch.setattr(linux, "flush", lambda *_: None)
    start = shutil.copytree(write(customer.app, {"db/a.db": "rows"}), customer.top / "start")
    customer.release("2")
    program, seen = customer.download(), set()
    for moment in range(0, 1000, 5):
        shutil.rmtree(customer.app)
        if action != "install":
            shutil.copytree(start, customer.app)
        if not killed_at(moment, customer, action, program):
            break
        if action != "uninstall" and (action == "update" or customer.app.exists()):
            manifest = read_manifest(customer.app)
            assert not check_contents(customer.app, manifest, Progress()).problems
            assert output_of(customer.app) == f"fine {manifest.version}"
        seen.add((customer.app / MANIFEST_NAME).exists() and read_manifest(customer.app).version)
        if action == "uninstall":
            customer.succeed("install", program=program)
        else:
            customer.succeed(action, program=program)
        customer.assert_is_built(without=("voices", "db"))
        assert action == "install" or (customer.app / "db/a.db").read_text() == "rows"
    assert len(seen) == 2


def test_a_shortcut_has_the_id_that_its_windowed_program_gives_itself():
    version = Version.empty("my app")
    version.windowed = ["the viewer.exe"]
    assert version.taskbar_id("the viewer.exe") == taskbar_id("my app", "the viewer")
    assert version.taskbar_id("tool.exe") is None
