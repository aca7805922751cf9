import json
from pathlib import Path

import pytest

from freezer.base.errors import UsageError
from freezer.cli import main
from freezer.target import host as systems

FIRST = Path(__file__).parents[1] / "formats" / "1"
HELLO = Path(__file__).parents[2] / "recipes" / "hello" / "recipe.toml"


@pytest.fixture
def on_macos(monkeypatch, capsys):
    monkeypatch.setattr(systems, "host_system", lambda: "macOS")
    return lambda *arguments: (main([*map(str, arguments), "--json"]), json.loads(capsys.readouterr().out))


@pytest.mark.parametrize("command", ["build {recipe}", "smoke {bundle}", "bisect {bundle}", "release {bundle}"])
def test_commands_that_build_or_run_stop(on_macos, command):
    status, document = on_macos(*(word.format(bundle=FIRST, recipe=HELLO) for word in command.split()))
    assert status == 2
    assert "does not support macOS yet" in document["error"]["cause"]


def test_commands_that_only_read_work(on_macos, tmp_path):
    (tmp_path / "log").write_text("ModuleNotFoundError: No module named 'yaml'\n")
    assert "yaml" in json.dumps(on_macos("explain", tmp_path / "log")[1])
    assert on_macos("size", FIRST)[0] == 0
    assert on_macos("verify", FIRST)[0] == 1  # it has a manifest, and none of the files


def test_windows_needs_a_python_for_x86_64(monkeypatch):
    monkeypatch.setattr(systems, "host_system", lambda: "windows")
    monkeypatch.setattr(systems.sysconfig, "get_platform", lambda: "win-amd64")
    systems.host_platform()
    monkeypatch.setattr(systems.sysconfig, "get_platform", lambda: "win-arm64")
    with pytest.raises(UsageError, match="win-arm64"):
        systems.host_platform()
