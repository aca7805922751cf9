"""The Start menu's shortcuts, as the shell writes them."""

import ctypes
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows or Wine")


def test_a_shortcut_has_its_target_and_its_taskbar_id(tmp_path):
    from freezer.installer.setup.windows import _make_shortcut

    _make_shortcut(str(link := tmp_path / "viewer.lnk"), sys.executable, "demo.viewer")
    assert b"python.exe" in link.read_bytes()
    if not hasattr(ctypes.cdll.ntdll, "wine_get_version"):  # Wine takes the id, and does not save it
        assert "demo.viewer".encode("utf-16-le") in link.read_bytes()
