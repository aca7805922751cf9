"""The bundle's own evidence sharpens a diagnosis."""

from pathlib import Path

import pytest

from freezer.diagnose import Shipped, diagnose
from freezer.manifest.model import DataTarget, FileEntry, Manifest, Package

MISSING = "FileNotFoundError: [Errno 2] No such file or directory: "


@pytest.fixture
def shipped(tmp_path):
    for name in ("src/assets/a.txt", "src/bert/config.json", "src/own.py", "out/data/x", "out/linked/rows.idx"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    manifest = Manifest(
        *("app", "1", "nuitka", "linux-x86_64", "app", "python", 1),
        packages=(Package("numpy", "2.1", ("numpy",)),),
        excluded=("scikit-learn",),
        data=(DataTarget("data"), DataTarget("linked", "link")),
        files={name: FileEntry(0, "", "data", "data") for name in ("data/train.bin", "data/.gitkeep")},
    )
    return Shipped(manifest, tmp_path / "out", Path("/view/app"), tmp_path / "src")


@pytest.mark.parametrize(
    ("log", "words"),
    [
        ("ValueError: cannot mmap an empty file", "file data/train.bin or linked/rows.idx is empty"),
        ('open(f"{folder}/rows" + suffix) ValueError: cannot mmap an empty file', "file linked/rows.idx is empty"),
        (MISSING + "'/view/app/assets/a.txt'", 'source = "assets"'),
        (MISSING + "'data/b.txt'", "from the data target data"),
        (MISSING + "'SOURCES/assets/a.txt'", "absolute path of the build machine"),
        ("OSError: We couldn't connect to 'the hub'", 'source = "bert"'),
        ("from_pretrained('org/b') OSError: We couldn't connect to 'the hub'", 'hub = "org/b"'),
        ("OSError: [Errno 30] Read-only file system: 'data/out'", "[[data]] of data"),
        ("No module named 'sklearn'", "Take scikit-learn out"),
        ("No module named 'numpy.gone'", "has numpy 2.1"),
        ("No module named 'own'", "own module own"),
    ],
)
def test_the_bundle_names_what_the_log_does_not(shipped, log, words):
    finding = diagnose(log.replace("SOURCES", str(shipped.sources)), shipped)[0]
    assert words in f"{finding.cause} {finding.fix}"
