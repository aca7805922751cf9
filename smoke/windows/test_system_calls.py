"""Shortcuts and private folders, which Windows itself has to make."""

import ctypes
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from freezer.target.host import make_private

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows or Wine")


def test_a_shortcut_has_its_target_and_its_taskbar_id(tmp_path):
    from freezer.installer.setup.windows import _make_shortcut

    _make_shortcut(str(link := tmp_path / "viewer.lnk"), sys.executable, "demo.viewer")
    assert b"python.exe" in link.read_bytes()
    if not hasattr(ctypes.cdll.ntdll, "wine_get_version"):  # Wine takes the id, and does not save it
        assert "demo.viewer".encode("utf-16-le") in link.read_bytes()


def test_many_threads_make_one_folder_private(tmp_path):
    (tmp_path / "open").mkdir()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(make_private, [tmp_path / "open/cache"] * 1000))
    assert (tmp_path / "open/cache").is_dir()
