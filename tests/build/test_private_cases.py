import shutil
from dataclasses import replace

import pytest

from freezer.base.errors import UsageError
from freezer.build.cases import plan_cases
from freezer.build.plan import Part
from freezer.build.private_cases import for_customers, keep_private, private_file, public_case, whole_case
from freezer.manifest.model import CASE_FILES, Case, FileEntry, Manifest
from freezer.manifest.read import parse_manifest
from freezer.manifest.write import manifest_bytes
from freezer.source.secrets import holds_secret
from tests.build.folders import recipe_in, write


def manifest_of(cases, version="0.2.0", **more):
    return Manifest(
        "tool", "1", "pyinstaller", "linux-x86_64", "tool", "py", 1, {"freezer": version}, cases=cases, **more
    )


def built(folder, case):
    """The bundle, its manifest and the files that it would have."""
    plan, recipe, bundle = Part(), recipe_in(folder, f"[[smoke]]\n{case}"), folder / "dist/tool"
    bundle.mkdir(parents=True, exist_ok=True)
    cases = plan_cases(plan, recipe, bundle.parent)
    keep_private(cases, recipe, bundle)
    written = manifest_bytes(manifest_of(tuple(map(public_case, cases))))
    return bundle, parse_manifest(written, ""), set(plan.files)


def run_as(bundle, manifest):
    return whole_case(bundle, manifest, manifest.cases[0])


def test_variables_are_recorded_by_name_and_come_back_for_the_developer(tmp_path, monkeypatch):
    bundle, manifest, _ = built(tmp_path, 'env = { LOGIN = "hunter2", DEBUG = "1", TZ = "Asia/Tokyo" }')
    assert manifest.cases[0].env == {"LOGIN": "${LOGIN}", "DEBUG": "1", "TZ": "Asia/Tokyo"}
    whole = run_as(bundle, manifest)
    assert (whole.case.env["LOGIN"], whole.secrets, whole.missing) == ("hunter2", ("hunter2",), "")
    assert private_file(bundle).parent.stat().st_mode & 0o077 == 0

    elsewhere = tmp_path / "customer/tool"
    assert "LOGIN" in run_as(elsewhere, manifest).missing
    monkeypatch.setenv("LOGIN", "theirs")
    assert run_as(elsewhere, manifest).case.env["LOGIN"] == "theirs"


def test_a_variable_that_the_recipe_gives_by_name_is_stored_nowhere(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_KEY", "hunter2")
    bundle, manifest, _ = built(tmp_path, 'env = { KEY = "${MY_KEY}" }')
    assert not private_file(bundle).exists()
    assert run_as(bundle, manifest).case.env == {"KEY": "hunter2"}


@pytest.mark.parametrize(
    "case",
    [
        'files = ["private.txt"]\nstdout-contains = "hunter2"',
        'files = ["mixed"]',
        'files = ["../outside.txt"]',
        'files = [".env"]',
        'stdout-file = "private.txt"',
        'args = ["--password", "hunter2"]',
        'stdin = "postgres https://me:hunter2@db/x"',
        'env = { LOGIN = "hunter2" }\nstdout-contains = "as hunter2"',
    ],
)
def test_a_private_case_is_in_nothing_that_ships_and_still_runs_here(tmp_path, case):
    names = ["private.txt", "mixed/private.txt", "mixed/a.txt", "../outside.txt", ".env"]
    write(project := tmp_path / "p", {".gitignore": "private.txt", **dict.fromkeys(names, "hunter2")})
    _, manifest, files = built(project, case)
    assert not files and b"hunter2" not in manifest_bytes(manifest)
    assert "machine that built it" in run_as(tmp_path / "customer/tool", manifest).missing

    whole = run_as(shutil.move(project, tmp_path / "moved") / "dist/tool", manifest)
    assert not whole.missing and all(path.exists() for path in whole.inputs.values())
    assert whole.inputs or "hunter2" in repr(whole.case)


def test_a_tracked_input_ships_and_an_earlier_secret_goes(tmp_path):
    write(tmp_path, {"in/a.txt": ""})
    built(tmp_path, 'env = { LOGIN = "hunter2" }')
    bundle, manifest, files = built(tmp_path, 'files = ["in"]')
    assert (files, run_as(bundle, manifest).inputs) == (
        {f"{CASE_FILES}/0/in/a.txt"},
        {"in": bundle / CASE_FILES / "0/in"},
    )
    assert not private_file(bundle).exists()


@pytest.mark.parametrize("files", ['"../a/in.txt", "../b/in.txt"', '"in.txt", "../a/in.txt"', '"../a", "a/in.txt"'])
def test_two_inputs_with_one_name_are_refused(tmp_path, files):
    write(tmp_path, dict.fromkeys(["a/in.txt", "b/in.txt", "p/in.txt", "p/a/in.txt"], ""))
    with pytest.raises(UsageError, match="would both be"):
        built(tmp_path / "p", f"files = [{files}]")


def test_a_release_of_an_old_bundle_loses_what_is_private(tmp_path):
    write(tmp_path, {".gitignore": "private.txt", "private.txt": "", "public.txt": ""})
    cases = (Case("a", files=("private.txt",)), Case("b", files=("public.txt",), env={"LOGIN": "hunter2"}))
    files = {f"{CASE_FILES}/{path}": FileEntry(0, "", "data", "smoke") for path in ("0/private.txt", "1/public.txt")}
    released = for_customers(tmp_path / "dist/tool", manifest_of(cases, "0.1.0", files=files))
    assert list(released.files) == [f"{CASE_FILES}/1/public.txt"]
    assert released.cases == (Case("a", private=True), replace(cases[1], env={"LOGIN": "${LOGIN}"}))


@pytest.mark.parametrize(
    ("text", "is_secret"),
    [
        ("--api-key=abcdef123", True),
        ('{"password": "hunter22"}', True),
        ("hf_" + "a" * 34, True),
        ("--header\nAuthorization: Bearer zq81Kd93mmAzq81", True),
        ("eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln", True),
        ("the bearer of bad news", False),
        ("--max-tokens\n512000", False),
        ("--tokenizer\ngpt2-large", False),
        ("The secret garden is a classic", False),
    ],
)
def test_what_looks_like_a_secret_in_text(text, is_secret):
    assert holds_secret(text) == is_secret
