"""The HTML report in a real browser."""

import html
import json
import os
import re
import shutil

import pytest

from freezer.report.html import write_html
from smoke.projects import capture
from tests.report.html.results import CONTROLS, MARKUP, large_result, result_with

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = [f"--disable-{what}" for what in ("gpu", "quic", "background-networking", "component-update", "sync")]
FLAGS = ["--headless", "--no-first-run", "--allow-file-access-from-files", "--dump-dom", *QUIET]
# The report forbids scripts, so it is examined from a page around it, in a frame as wide as a phone.
EXAMINER = """<!DOCTYPE html><iframe src="report.html" width="360" height="700"></iframe><script>
onload = () => {
  const view = frames[0], page = view.document;
  const brightness = colour => colour.match(/\\d+/g).slice(0, 3).reduce((sum, part) => sum + Number(part), 0) / 765;
  const area = element => element.offsetWidth * element.offsetHeight;
  const found = {
    foreign: page.querySelectorAll("script, img, #injected").length,
    outputs: [...page.querySelectorAll("pre")].map(element => element.textContent),
    background: brightness(view.getComputedStyle(page.body).backgroundColor),
    text: brightness(view.getComputedStyle(page.body).color),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    tiles: [...page.querySelectorAll(".tile")].map(tile => area(tile) / area(page.querySelector(".treemap"))),
    thinnest: Math.min(...[...page.querySelectorAll(".strip rect")].map(bar => bar.getBoundingClientRect().width)),
  };
  page.body.append(Object.assign(page.createElement("script"), {textContent: "window.ran = true"}));
  document.body.textContent = JSON.stringify({...found, ran: Boolean(view.ran)});
};
</script>"""

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")]


def examined(result, folder, dark=False):
    write_html(folder / "report.html", result)
    (folder / "examiner.html").write_text(EXAMINER)
    flags = [*FLAGS, f"--user-data-dir={folder / 'profile'}", f"--blink-settings=preferredColorScheme={int(not dark)}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")  # without which it refuses to start as root
    dom = capture([CHROMIUM, *flags, (folder / "examiner.html").as_uri()]).stdout
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))


@pytest.mark.parametrize("dark", [False, True])
def test_markup_stays_text_in_either_theme(tmp_path, dark):
    seen = examined(result_with(MARKUP + CONTROLS), tmp_path, dark)
    assert (seen["foreign"], seen["ran"], seen["overflow"]) == (0, False, 0)
    assert seen["outputs"][0].startswith(MARKUP + r"\x1b]0;title\x07")
    darker, lighter = ("background", "text") if dark else ("text", "background")
    assert seen[darker] < 0.2 < 0.8 < seen[lighter]
    assert seen["tiles"] == pytest.approx([5 / 7, 2 / 7], abs=0.01)


def test_one_suspect_of_2000_is_visible_on_a_phone(tmp_path):
    seen = examined(large_result(), tmp_path)
    assert seen["overflow"] == 0
    assert seen["thinnest"] > 0.9
