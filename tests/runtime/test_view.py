import marshal
import os
import shutil
from pathlib import Path

import pytest

from freezer.runtime import unpacked, unpacker
from freezer.runtime.onefile import view
from tests.output.onefile.test_packing import write_executable


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.delenv("FREEZER_UNPACK_DIR", raising=False)

    def start(own, home="customer", needs_view=True):
        (tmp_path / home).mkdir(exist_ok=True)
        executable = tmp_path / home / "app"
        write_executable(
            executable, own | {f"_internal/{unpacked.OWN_FILES}": marshal.dumps((sorted(own), needs_view))}
        )
        with executable.open("rb") as file:
            files = unpacker.open_program(unpacker.Payload(file), str(tmp_path / "cache"))
        return Path(view.prepare("app", os.path.dirname(files), str(executable.parent)))

    return start


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_new_version_replaces_what_shipped_and_keeps_what_the_app_saved(start, tmp_path):
    first = start({"pkg/code.py": b"1", "pkg/gone.txt": b"1", "same.txt": b"1", "settings.ini": b"1"})
    for name in ("pkg/saved.db", "settings.ini", "pkg/code.py"):
        (first / name).write_bytes(b"saved")
    shutil.rmtree(tmp_path / "cache")

    second = start({"pkg/code.py": b"2", "same.txt": b"2", "settings.ini": b"2"})

    assert second == first
    assert contents(second) == {
        "pkg/code.py": b"2",
        "same.txt": b"2",
        "settings.ini": b"saved",
        "pkg/saved.db": b"saved",
    }


def test_saved_files_follow_a_folder_that_moves_but_not_one_that_is_copied(start, tmp_path):
    own = {"pkg/code.py": b"1"}
    (start(own) / "saved").write_bytes(b"saved")

    assert contents(start(own, "copy")) == own
    (tmp_path / "customer").rename(tmp_path / "moved")
    assert contents(start(own, "moved")) == own | {"saved": b"saved"}
    assert contents(start(own, "third")) == own


def test_empty_folders_and_renamed_files_follow_too(start, tmp_path):
    own = {"draft.txt": b"1", "pkg/code.py": b"1"}
    ((first := start(own)) / "inbox/new").mkdir(parents=True)
    (first / "draft.txt").rename(first / "letter.txt")
    (tmp_path / "customer").rename(tmp_path / "moved")

    assert contents(second := start(own, "moved")) == own | {"letter.txt": b"1"}
    assert (second / "inbox/new").is_dir()


def test_saved_files_follow_a_folder_that_is_moved_back(start, tmp_path):
    own = {"pkg/code.py": b"1"}
    (start(own) / "a.db-wal").write_bytes(b"first")
    (tmp_path / "customer").rename(tmp_path / "moved")
    ((second := start(own, "moved")) / "a.db-wal").rename(second / "a.db")
    (tmp_path / "moved").rename(tmp_path / "customer")

    assert contents(start(own)) == own | {"a.db": b"first"}


def test_a_file_that_was_deleted_elsewhere_does_not_return(start, tmp_path):
    own = {"pkg/code.py": b"1"}
    (start(own) / "token").write_bytes(b"saved")
    for old, new in (("customer", "second"), ("second", "third")):
        (tmp_path / old).rename(tmp_path / new)
        latest = start(own, new)
    (latest / "token").unlink()
    (tmp_path / "third").rename(tmp_path / "customer")

    assert contents(start(own)) == own


def test_links_and_what_lies_beside_the_executable_follow_to_a_place_that_was_used_before(start, tmp_path):
    own = {"pkg/code.py": b"2"}
    start(own, "moved")
    (start({"app.py": b"1"}, needs_view=False) / "notes").write_bytes(b"beside")
    (start(own) / "latest").symlink_to("notes")
    shutil.rmtree(tmp_path / "moved")
    (tmp_path / "customer").rename(tmp_path / "moved")

    assert contents(start(own, "moved")).items() >= {"notes": b"beside", "latest": b"beside", **own}.items()


def test_a_folder_that_was_away_gets_the_code_of_its_new_version(start, tmp_path):
    (start({"pkg/code.py": b"1"}) / "saved").write_bytes(b"saved")
    (tmp_path / "customer").rename(tmp_path / "unplugged")
    start({"pkg/code.py": b"1"}, "other")

    assert contents(start({"pkg/code.py": b"2"})) == {"pkg/code.py": b"2", "saved": b"saved"}


def test_saved_files_are_found_when_a_version_starts_or_stops_needing_a_view(start, tmp_path):
    assert start({"app.py": b"1"}, needs_view=False) == tmp_path / "customer"
    for name in ("beside.txt", "json.py"):
        (tmp_path / "customer" / name).write_bytes(b"saved")

    second = start({"app.py": b"2", "pkg/code.py": b"2"})
    assert (second / "beside.txt").read_bytes() == b"saved" and not (second / "json.py").exists()
    (second / "inside.txt").write_bytes(b"saved")

    assert start({"app.py": b"3"}, needs_view=False) == second
    assert contents(second).items() >= {"app.py": b"3", "beside.txt": b"saved", "inside.txt": b"saved"}.items()


def test_what_was_saved_in_the_view_of_one_version_is_taken_over(start, tmp_path):
    own = {"pkg/code.py": b"1"}
    name = start(own).name.replace("saved", "0123456789ab")
    shutil.rmtree(tmp_path / "data")
    (old := tmp_path / f"cache/app-unpacked-{os.geteuid()}" / name).mkdir()
    (old / "notes.txt").write_bytes(b"saved")
    (old / "data").symlink_to(tmp_path)

    assert contents(start({"pkg/code.py": b"2"})) == {"pkg/code.py": b"2", "notes.txt": b"saved"}
