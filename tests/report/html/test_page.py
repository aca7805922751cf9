import json
import os
from html.parser import HTMLParser

import pytest

from freezer.cli import main
from freezer.report.html import html_page
from freezer.smoke.result import SmokeResult
from tests.report.html.results import CONTROLS, MARKUP, manifest_of, result_with

COMMANDS = [("smoke", "--html"), ("smoke", "--junit"), ("bisect", "--html"), ("build", "--html")]


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, [name for name, _ in attributes]))

    def handle_data(self, data):
        self.text += data


def test_markup_and_control_characters_stay_text():
    page = html_page(result_with(MARKUP + CONTROLS))
    parsed = Parsed(page)
    assert parsed.elements == Parsed(html_page(result_with("plain"))).elements
    assert MARKUP + r"\x1b]0;title\x07\x00\u202e\udc80" in parsed.text
    assert page.replace("\n", "").isprintable()


def test_page_loads_nothing():
    page = html_page(result_with("plain"))
    assert "default-src 'none'" in page
    assert not any(sign in page for sign in ("<script", "<link", "src=", "url(", "@import", "http:", "https:"))


def test_cause_and_fix_come_first():
    text = Parsed(html_page(result_with("plain")).partition("<body>")[2]).text
    parts = ["Cause", "Fix", "Signal", "Library", "Importing", "the freezing has a part", "Native stack", "Bisection"]
    places = [text.index(part) for part in [*parts, "takes 7.0 MB", "To save more"]]
    assert places == sorted(places)


def test_an_untested_bundle_is_not_called_passed():
    page = html_page(SmokeResult((), (manifest_of("demo", []),)))
    assert '<h1 class="">not tested</h1>' in page


@pytest.mark.parametrize("command", ["smoke", "bisect"])
def test_command_writes_the_page_through_a_link(command, tmp_path, monkeypatch):
    monkeypatch.setattr("freezer.workflows.smoke.smoke", lambda *_: result_with("plain"))
    page = tmp_path / "new földer" / "page.html"
    (tmp_path / "link").symlink_to(page)
    assert main([command, "dist", "--html", str(tmp_path / "link")]) == 1
    assert "<h1" in page.read_text(encoding="utf-8")


@pytest.mark.parametrize(("command", "option"), COMMANDS)
@pytest.mark.parametrize(
    ("name", "words"),
    [(".", "is a folder"), ("file/new/page", "is not a folder"), ("pipe", "not a regular"), ("x" * 300, "too long")],
    ids=["folder", "below a file", "pipe", "long name"],
)
def test_unwritable_file_is_refused_before_the_run(command, option, name, words, tmp_path, capsys):
    (tmp_path / "file").touch()
    os.mkfifo(tmp_path / "pipe")
    assert main([command, str(tmp_path / "missing"), option, str(tmp_path / name), "--json"]) == 2
    error = json.loads(capsys.readouterr().out)["error"]
    assert words in error["cause"]
    assert option in error["fix"]
