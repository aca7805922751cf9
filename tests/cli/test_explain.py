import io
import json

import pytest

from freezer.cli import main


@pytest.mark.parametrize(
    ("log", "rules"), [(b"No module named 'PIL'", ["missing-module"]), (b"", []), (b"\xff\0\1", [])]
)
def test_standard_input_is_explained(monkeypatch, capsys, log, rules):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(log)))
    assert main(["explain", "-", "--json"]) == 0
    assert [finding["rule"] for finding in json.loads(capsys.readouterr().out)["findings"]] == rules


def test_a_file_is_explained(tmp_path, capsys):
    (tmp_path / "log").write_text("No module named 'PIL'")
    assert main(["explain", str(tmp_path / "log")]) == 0
    assert "Add pillow" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["absent", "."])
def test_a_log_that_cannot_be_read_is_a_wrong_call(tmp_path, capsys, name):
    assert main(["explain", str(tmp_path / name)]) == 2
    assert "cannot be read" in capsys.readouterr().err
