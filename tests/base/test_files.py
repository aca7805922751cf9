import hashlib
import os
import tracemalloc
from pathlib import Path

import pytest

from freezer.base.files import copy_and_hash, digest_of, hash_file, is_within, remove, write_atomically

ZEROS = bytes(1 << 20)


@pytest.mark.parametrize("parts", [[], [b"a"], [ZEROS], [ZEROS, b"a"], [b"a", ZEROS, ZEROS], [ZEROS[1:], b"a", ZEROS]])
def test_a_copy_is_exact_with_or_without_holes(tmp_path: Path, parts: list[bytes]) -> None:
    content, counted = b"".join(parts), []
    (tmp_path / "source").write_bytes(content)
    sha256 = copy_and_hash(tmp_path / "source", tmp_path / "copy", counted.append)
    assert sha256 == hash_file(tmp_path / "copy") == hashlib.sha256(content).hexdigest()
    assert sum(counted) == len(content)


def test_a_copy_never_overwrites(tmp_path: Path) -> None:
    (tmp_path / "file").write_text("mine")
    with pytest.raises(FileExistsError):
        copy_and_hash(tmp_path / "file", tmp_path / "file")
    assert (tmp_path / "file").read_text() == "mine"


def test_memory_does_not_grow_with_the_file(tmp_path: Path) -> None:
    with (tmp_path / "source").open("wb") as file:
        file.truncate(40 << 20)
    tracemalloc.start()
    try:
        assert copy_and_hash(tmp_path / "source", tmp_path / "copy") == hash_file(tmp_path / "source")
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()


def test_a_failed_write_leaves_no_draft(tmp_path: Path) -> None:
    write_atomically(tmp_path / "folder/file", b"contents")
    with pytest.raises(OSError):
        write_atomically(tmp_path / "folder", b"")
    assert (os.listdir(tmp_path), (tmp_path / "folder/file").read_bytes()) == (["folder"], b"contents")


def test_a_read_only_tree_is_removed_but_not_what_it_links_to(tmp_path: Path) -> None:
    tree, outside = tmp_path / "tree", tmp_path / "outside"
    (tree / "inner").mkdir(parents=True)
    outside.mkdir()
    (outside / "file").touch()
    (tree / "inner/link").symlink_to(outside)
    for folder in (outside, tree / "inner", tree):
        folder.chmod(0o555)
    remove(tree)
    remove(tree)
    assert (tree.exists(), os.listdir(outside), outside.stat().st_mode & 0o777) == (False, ["file"], 0o555)


def test_a_key_depends_on_values_not_on_the_order_of_a_mapping() -> None:
    assert digest_of({"a": 1, "b": 2}) == digest_of({"b": 2, "a": 1})
    assert digest_of("ab", "c") != digest_of("a", "bc")


def test_within_goes_by_whole_names() -> None:
    assert [is_within(path, "a") for path in ("a", "a/b", "ab", "")] == [True, True, False, False]
    assert is_within("a", "")


def test_data_between_holes_is_hashed_and_copied(tmp_path: Path) -> None:
    with (tmp_path / "sparse").open("wb") as file:
        file.seek(5_000_001)
        file.write(b"middle")
        file.truncate(9_000_003)
    content = (tmp_path / "sparse").read_bytes()
    assert copy_and_hash(tmp_path / "sparse", tmp_path / "copy") == hashlib.sha256(content).hexdigest()
    assert (tmp_path / "copy").read_bytes() == content
