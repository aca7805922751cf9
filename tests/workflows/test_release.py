import io
import os
import random
import shlex
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace

import pytest

from freezer.base.progress import Progress
from freezer.cli import main
from freezer.manifest import manifest_bytes, read_manifest
from freezer.manifest.model import INITIAL_DATA, MANIFEST_NAME, DataTarget, symbols_folder
from freezer.smoke.result import CaseResult, SmokeResult
from freezer.workflows import release as workflow
from tests.release.releases import contents, freezer, unpack, whole_bundle
from tests.smoke.bundles import needs_namespaces, snapshot, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the bundles are shell scripts")


def with_data(folder, script="echo fine", weights="1 2 3", **fields):
    files = {"mödel s/weights.onnx": weights, "out/log": "first", f"{INITIAL_DATA}/out/log": "first", "out/in/x": "x"}
    data = (DataTarget("mödel s"), DataTarget("out", writable=True), DataTarget("out/in"))
    return whole_bundle(folder, script, files=files, data=data, folders=("_internal/empty", "out/empty"), **fields)


def released(capsys, bundle, out, *flags):
    status, report = freezer(capsys, "release", bundle, "--out", out, *flags)
    assert status == 0, report
    return {archive["holds"]: out / archive["name"] for archive in report["bundles"][0]["archives"]}


def test_a_release_unpacks_to_the_bundle_as_it_was_built(tmp_path, capsys):
    bundle, out = with_data(tmp_path / "dist" / "renamed"), tmp_path / "öut put"
    write(bundle, {"out/log": "changed by a run", "out/secret": "added by a run"})
    write(symbols_folder(bundle), {"abc.sym": "symbols", ".build-id/ab/cd.debug": "debug"})
    before = snapshot(tmp_path / "dist")
    archives = released(capsys, bundle, out)
    assert snapshot(tmp_path / "dist") == before
    checked = subprocess.run(["sha256sum", "-c", "SHA256SUMS"], cwd=out, capture_output=True, text=True, check=True)
    assert checked.stdout.count(": OK") == len(contents(out)) - 1
    app = tmp_path / "there" / "app"
    unpack(archives["program"].read_bytes(), app.parent)
    assert sorted(os.listdir(app)) == ["_internal", "app", "freezer-manifest.json"]
    unpack(archives["data"].read_bytes(), app.parent)
    assert os.listdir(app.parent) == ["app"]
    assert sorted(os.listdir(app / "out")) == ["empty", "in", "log"]
    assert (app / "out/log").read_text() == "first"
    assert [freezer(capsys, command, app)[0] for command in ("verify", "smoke")] == [0, 0]
    unpack(archives["symbols"].read_bytes(), app.parent)
    assert (symbols_folder(app) / "abc.sym").read_text() == "symbols"
    assert (symbols_folder(app) / ".build-id/ab/cd.debug").read_text() == "debug"


def test_the_same_bundle_elsewhere_gives_the_same_bytes(tmp_path, capsys):
    released(capsys, with_data(tmp_path / "one"), tmp_path / "a")
    other = with_data(tmp_path / "two")
    os.utime(other / "app", (5, 5))
    (other / "app").chmod(0o700)
    released(capsys, other, tmp_path / "b")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_only_new_data_gives_a_new_data_archive(tmp_path, capsys):
    first = released(capsys, with_data(tmp_path / "1"), tmp_path / "a")["data"]
    update = released(capsys, with_data(tmp_path / "2", "echo fine again", version="2"), tmp_path / "b")["data"]
    retrained = released(capsys, with_data(tmp_path / "3", weights="4 5 6"), tmp_path / "c")["data"]
    assert (first.name, first.read_bytes()) == (update.name, update.read_bytes())
    assert retrained.name != first.name


def test_the_printed_commands_join_and_unpack_the_parts(tmp_path):
    bundle, out = with_data(tmp_path / "app"), tmp_path / "out"
    (result,) = workflow.release(bundle, workflow.ReleaseOptions(out, 100, "tar.gz"), Progress()).bundles
    assert all(len(archive.parts) > 1 for archive in result.archives)
    assert "\n    ".join(result.unpack) in next(out.glob("*README.txt")).read_text()
    subprocess.run(["sh", "-ec", "\n".join(result.unpack)], cwd=out, check=True)
    assert (out / "app/mödel s/weights.onnx").read_text() == "1 2 3"


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda folder: write(whole_bundle(folder), {"stray": ""}), "stray (added)"),
        (lambda folder: write(with_data(folder), {"mödel s/weights.onnx": "3 2 1"}), "weights.onnx (changed)"),
        (lambda folder: whole_bundle(folder, "echo wrong"), "smoke case 'run' failed"),
        (lambda folder: whole_bundle(folder, data=(DataTarget("big", "link"),)), "linked data"),
    ],
)
def test_a_bundle_that_fails_a_check_is_refused(tmp_path, capsys, make, cause):
    status, report = freezer(capsys, "release", make(tmp_path / "app"), "--out", tmp_path / "out")
    assert status == 1
    assert cause in report["error"]["cause"]
    assert os.listdir(tmp_path) == ["app"]


def test_a_signed_release_passes_its_checks(tmp_path, capsys):
    bundle = with_data(write(tmp_path / "my app", {"second": ""}), commands={"second": "second"})
    before = snapshot(bundle)
    command = """sh -c 'cp "$0" "$0.bak"; echo "# signed" >> "$0"' {}"""
    for archive in released(capsys, bundle, tmp_path / "o ut", "--sign", command).values():
        unpack(archive.read_bytes(), tmp_path / "there")
    for name in ("app", "second", "_internal/python"):
        assert (tmp_path / "there/app" / name).read_text().count("# signed\n") == 1
    assert [freezer(capsys, command, tmp_path / "there")[0] for command in ("verify", "smoke")] == [0, 0]
    assert snapshot(bundle) == before


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("true", 2),
        ("sign '{}", 2),
        ("false {}", 3),
        ("rm {}", 3),
        ("true {} {out}", 3),
        ("true {} {env:FREEZER_NOT_SET}", 2),
        ("true {} {file:PATH}", 2),
        ("no-such-signer {}", 3),
        (shlex.join(["sh", "-c", 'echo "exit 1" >> "$0"', "{}"]), 1),
    ],
)
def test_a_failed_signing_leaves_the_release_before(tmp_path, capsys, command, status):
    bundle, out = whole_bundle(tmp_path / "app"), write(tmp_path / "out", {"app-0.tar.zst": "old"})
    before = contents(write(out, {"SHA256SUMS": f"{'0' * 64}  app-0.tar.zst\n"}))
    assert freezer(capsys, "release", bundle, "--out", out, "--sign", command)[0] == status
    assert contents(out) == before
    assert sorted(os.listdir(tmp_path)) == ["app", "out"]


def test_only_an_earlier_release_of_the_app_is_replaced(tmp_path, capsys, monkeypatch):
    bundle, out = whole_bundle(tmp_path / "new", version="2"), tmp_path / "out"
    killed = write(tmp_path / f".out.draft-{os.getpid()}", {"part": ""})
    old = released(capsys, whole_bundle(tmp_path / "old"), out)["program"]
    released(capsys, bundle, out)
    assert not old.exists() and not killed.exists()
    assert freezer(capsys, "release", whole_bundle(tmp_path / "other", name="other"), "--out", out)[0] == 2
    before = contents(write(out, {"app-notes.txt": "mine"}))
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    for refused in (out, out / "app-notes.txt", bundle / "inside", tmp_path, "."):
        assert freezer(capsys, "release", bundle, "--out", refused)[0] == 2
    assert contents(out) == before


def test_a_folder_of_bundles_is_one_release(tmp_path, capsys):
    for name in ("one", "my äpp"):
        whole_bundle(tmp_path / "dist" / name, name=name)
    released(capsys, tmp_path / "dist", tmp_path / "out")
    assert len(list(tmp_path.glob("out/*.tar.zst"))) == 2
    assert all(shlex.quote(name) == name for name in contents(tmp_path / "out"))
    whole_bundle(tmp_path / "dist" / "copy", name="one")
    assert freezer(capsys, "release", tmp_path / "dist", "--out", tmp_path / "again")[0] == 2


def test_a_windows_bundle_gets_zip_and_the_commands_of_cmd(tmp_path, monkeypatch):
    monkeypatch.setattr(workflow, "smoke", lambda *_: SmokeResult(()))  # it cannot run here
    bundle, out = with_data(tmp_path / "app", platform="windows-x86_64"), tmp_path / "out"
    (result,) = workflow.release(bundle, workflow.ReleaseOptions(out, 1000), Progress()).bundles
    program = result.archives[0]
    assert result.unpack[0].startswith('copy /b "app-1-windows-x86_64.zip.001"+"app-1-windows-x86_64.zip.002"')
    (tmp_path / program.name).write_bytes(b"".join((out / part).read_bytes() for part in program.parts))
    with zipfile.ZipFile(tmp_path / program.name) as archive:
        assert {"app/app", "app/_internal/empty/"} <= set(archive.namelist())
    assert "No licence text ships with python" in result.warnings[0]


def test_every_exe_of_a_windows_bundle_is_signed_but_those_of_intact_packages(tmp_path, monkeypatch):
    monkeypatch.setattr(workflow, "smoke", lambda *_: SmokeResult(()))
    monkeypatch.setenv("CERTIFICATE", "c2ln\nbmVk")
    files = dict.fromkeys(["_internal/tool/a.EXE", "_internal/tool/a.dll", "_internal/kept/b.exe"], "code ")
    owners = {"_internal/kept": "kept"}
    bundle = whole_bundle(tmp_path / "app", files=files, owners=owners, intact=("kept",), platform="windows-x86_64")
    command = """sh -c 'cat "$0" "$1" > "$2"' {} {file:CERTIFICATE} {out}"""
    options = workflow.ReleaseOptions(tmp_path / "out", 1 << 30, sign=command)
    (result,) = workflow.release(bundle, options, Progress()).bundles
    assert result.signed == ("_internal/python", "_internal/tool/a.EXE", "app")
    with zipfile.ZipFile(options.out / result.archives[0].name) as archive:
        assert archive.read("app/_internal/tool/a.EXE") == b"code signed"


def test_signing_can_be_kept_to_one_platform_of_a_release(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(workflow, "smoke", lambda *_: SmokeResult(()))
    for platform in ("linux-x86_64", "windows-x86_64"):
        whole_bundle(tmp_path / "dist" / platform, files={"_internal/a.exe": ""}, platform=platform)
    call = ["release", tmp_path / "dist", "--out", tmp_path / "out"]
    sign = ["--sign", """sh -c 'echo "# signed" >> "$0"' {}"""]
    status, report = freezer(capsys, *call, *sign, "--sign-only", "windows-x86_64")
    signed = {bundle["platform"]: bundle["signed"] for bundle in report["bundles"]}
    assert (status, signed) == (
        0,
        {"linux-x86_64": [], "windows-x86_64": ["_internal/a.exe", "_internal/python", "app"]},
    )
    assert freezer(capsys, *call, *sign, "--sign-only", "linux-aarch64")[0] == 2
    assert freezer(capsys, *call, "--sign-only", "windows-x86_64")[0] == 2


def test_the_signing_commands_secrets_are_not_shown(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("NAMED", "made-up-1")
    monkeypatch.setenv("SIGN_PASSWORD", "made-up-2")
    command = """sh -c 'echo "Rejected $* $SIGN_PASSWORD" made-up-3; false' {} {env:NAMED} /p:made-up-4 -pass xq7"""
    arguments = ["release", str(whole_bundle(tmp_path / "app")), "--out", str(tmp_path / "out"), "--sign", command]
    assert main([*arguments, "-v", "--json"]) == 3
    shown = "".join(capsys.readouterr())
    assert "-pass ***" in shown and "made-up" not in shown and "xq7" not in shown


def test_an_untested_bundle_is_released_only_on_request_and_says_so(tmp_path, capsys, monkeypatch):
    case = CaseResult("app", "run", "untested", 0, cause="No Wine.", fix="Install wine.")
    monkeypatch.setattr(workflow, "smoke", lambda *_: SmokeResult((case,)))
    arguments = ["release", whole_bundle(tmp_path / "app", platform="windows-x86_64"), "--out", tmp_path / "out"]
    status, report = freezer(capsys, *arguments)
    assert status == 1 and "Install wine" in report["error"]["fix"] and not (tmp_path / "out").exists()
    assert freezer(capsys, *arguments, "--allow-untested")[1]["bundles"][0]["untested"] == ["run"]
    assert "was not tested" in next(tmp_path.glob("out/*README.txt")).read_text()
    assert "freezer:untested" in next(tmp_path.glob("out/*.cdx.json")).read_text()


def test_a_name_that_is_not_utf8_is_released_in_a_tar_and_refused_for_a_zip(tmp_path, capsys, monkeypatch):
    name = os.fsdecode(b"caf\xe9.so")
    bundle = whole_bundle(tmp_path / "app", files={name: "text"})
    unpack(released(capsys, bundle, tmp_path / "out")["program"].read_bytes(), tmp_path / "there")
    assert (tmp_path / "there/app" / name).read_text() == "text"
    monkeypatch.setattr(workflow, "check_contents", None)  # the first long step
    status, report = freezer(capsys, "release", bundle, "--out", tmp_path / "zip", "--format", "zip")
    assert status == 2 and r"caf\xe9.so" in report["error"]["cause"]


def test_identical_dependencies_are_stored_once(tmp_path, capsys):
    bundle = whole_bundle(tmp_path / "app", files=dict.fromkeys(["a/x", "a.b/x", "c"], "same" * 2000))
    manifest = read_manifest(bundle)
    files = {path: replace(entry, layer="dependencies") for path, entry in manifest.files.items()}
    (bundle / MANIFEST_NAME).write_bytes(manifest_bytes(replace(manifest, files=files)))
    subprocess.run(
        ["tar", "-xf", released(capsys, bundle, tmp_path / "o", "--format", "tar.gz")["program"]], cwd=tmp_path / "o"
    )
    assert (tmp_path / "o/app/c").stat().st_nlink == 3
    assert freezer(capsys, "verify", tmp_path / "o/app")[0] == 0


@needs_namespaces
def test_a_full_disk_is_named_and_nothing_is_left(tmp_path):
    bundle = whole_bundle(tmp_path / "app", files={"large": random.Random(1).randbytes(200_000).hex()})
    (tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=64k none "$1"; "$2" -m freezer release "$3" --out "$1/out"; echo $?; ls -A "$1"'
    command = ["unshare", "-Urm", "sh", "-c", script, "sh", tmp_path / "disk", sys.executable, bundle]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout == "3\n" and "No space left" in done.stderr and "--out" in done.stderr


def updatable(folder, version, **fields):
    weights = random.Random(1).randbytes(50_000).hex() + version
    write(folder, {"_internal/large": weights[::-1]})
    python = {"_internal/python": f'#!/bin/sh\nexec {sys.executable} "$@"\n'}
    files = python | {"model/weights": weights}
    return whole_bundle(folder, files=files, data=(DataTarget("model"),), version=version, **fields)


@pytest.mark.parametrize("format", ["tar.zst", "tar.gz", "zip"])
def test_an_update_from_a_signed_release_in_parts_is_small_and_listed(tmp_path, capsys, format):
    old, new, out = updatable(tmp_path / "1", "1"), updatable(tmp_path / "2", "2"), tmp_path / "out"
    sign = """sh -c 'echo "# signed $$" >> "$0"' {}"""
    (first,) = workflow.release(old, workflow.ReleaseOptions(out, 20_000, format, sign), Progress()).bundles
    customer = shutil.copytree(out, tmp_path / "customer")
    for archive in first.archives:
        content = b"".join((out / part).read_bytes() for part in archive.parts)
        zipfile.ZipFile(io.BytesIO(content)).extractall(customer) if format == "zip" else unpack(content, customer)
    for name in ("app", "_internal/python"):
        (customer / "app" / name).chmod(0o755)
    status, report = freezer(capsys, "release", new, "--out", out, "--since", out, "--sign", sign)
    update = report["bundles"][0]["update"]
    assert status == 0 and (out / update["file"]).stat().st_size < 20_000
    assert update["file"] in (out / "SHA256SUMS").read_text()
    assert update["file"] in next(out.glob("*README.txt")).read_text()
    subprocess.run([word.format(bundle=customer / "app", file=out / update["file"]) for word in update["apply"]])
    assert read_manifest(customer / "app").version == "2" and "# signed" in (customer / "app/app").read_text()
    assert freezer(capsys, "verify", customer / "app")[0] == 0


def test_an_unfit_earlier_version_is_refused(tmp_path, capsys):
    new = updatable(tmp_path / "new", "2")
    archive = released(capsys, updatable(tmp_path / "old", "1"), tmp_path / "damaged")["program"]
    archive.write_bytes(archive.read_bytes()[:100])
    (shutil.copytree(tmp_path / "damaged", tmp_path / "unlisted") / "SHA256SUMS").unlink()
    for old, cause in (
        (tmp_path / "absent", "does not exist"),
        (tmp_path / "damaged", "does not match"),
        (tmp_path / "unlisted", "damaged or incomplete"),
        (updatable(tmp_path / "other", "1", name="other"), "holds no version of app"),
        (updatable(tmp_path / "arm", "1", platform="linux-riscv"), "holds no version of app"),
        (updatable(tmp_path / "lean", "1", excluded=("ctypes",)), "without the module ctypes"),
    ):
        status, report = freezer(capsys, "release", new, "--out", tmp_path / "out", "--since", old)
        assert status == 2 and cause in report["error"]["cause"]
