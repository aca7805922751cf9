"""What a run sees of this machine, and what it is reported to have borrowed."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from freezer.base.progress import Progress
from freezer.manifest import read_manifest
from freezer.manifest.model import Case, DataTarget
from freezer.sandbox.base_system import base_system
from freezer.sandbox.namespaces import SWITCH
from freezer.smoke.session import BundleSession
from freezer.workflows.smoke import SmokeOptions, smoke
from tests.smoke.bundles import assert_passes, make_bundle, needs_namespaces, verdict

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux runs are isolated or traced")

LIBRARY = "libstdc++.so.6"  # whatever has a compiler has this, and the base system does not
OPENS = "#include <dlfcn.h>\nint main(int count, char **names) { return !dlopen(names[1], RTLD_NOW); }"


@pytest.fixture(scope="module")
def opener(tmp_path_factory):
    program = tmp_path_factory.mktemp("opener") / "opener"
    subprocess.run(["gcc", "-xc", "-", "-o", program, "-ldl"], input=OPENS, text=True, check=True)
    return program


@pytest.fixture
def bundle(tmp_path, opener, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    if base_system().graphics_support:
        pytest.skip("a graphics driver brings the test's library with it")

    def make(script, **case):
        folder = make_bundle(
            tmp_path / "app", script, Case("run", **case), files={"_internal/a": "", "_internal/b": ""}
        )
        shutil.copy(opener, folder / "_internal")
        return folder

    return make


def names(paths):
    return {Path(path).name for path in paths}


@needs_namespaces
def test_the_base_system_is_enough_for_a_shell_script_and_has_nothing_more(bundle):
    script = """
    test "$(echo b a | tr ' ' '\\n' | sort | sed -n 1p | grep a | awk '{print $1}')" = a
    bash -c 'ls / > /tmp/listing; uname; id'; _internal/opener libz.so.1
    ldconfig -p > /tmp/libraries; grep -q libc.so.6 /tmp/libraries
    test "$(grep -c stdc++ /tmp/libraries)" = 0
    test -z "$(ls /usr/bin /usr | grep -E '^(python|gcc|include)')"
    if touch /etc/new /usr/new; then exit 1; fi
    """
    case = assert_passes(bundle(script))
    assert (case.isolated, case.borrowed, case.notes) == (True, (), ())


@needs_namespaces
@pytest.mark.parametrize(
    ("script", "name"),
    [(f"_internal/opener {LIBRARY}", LIBRARY), ("gcc --version", "gcc"), ("cat /usr/include/stdio.h", "stdio.h")],
)
def test_what_only_this_machine_has_fails_the_case_and_is_named(bundle, script, name):
    case = verdict(bundle(script))
    assert (case.outcome, case.isolated) == ("failed", True)
    assert name in case.cause and name in names(case.borrowed)
    assert "allow-system" in case.fix


@needs_namespaces
def test_the_cause_leaves_out_what_only_a_borrowed_program_used(bundle):
    case = verdict(bundle(f"_internal/opener {LIBRARY}; ld --version"))
    assert LIBRARY in case.cause and "libbfd" not in case.cause


@needs_namespaces
def test_the_apps_own_failure_is_not_blamed_on_the_system(bundle):
    case = verdict(bundle(f"_internal/opener {LIBRARY} || true; exit 3"))
    assert case.cause == "The app exited with status 3."
    assert LIBRARY in case.notes[0]


@needs_namespaces
def test_a_library_that_the_app_does_without_is_named(bundle):
    (note,) = assert_passes(bundle(f"_internal/opener {LIBRARY} || _internal/opener libnowhere.so || true")).notes
    assert LIBRARY in note and "libnowhere" not in note


@pytest.mark.parametrize("way", [pytest.param("allow-system", marks=needs_namespaces), "no namespaces"])
def test_without_isolation_all_that_was_borrowed_is_reported(bundle, monkeypatch, way):
    monkeypatch.setenv(SWITCH, str(int(way == "no namespaces")))
    script = f"(cd /usr/include; cat stdio.h || :); sh -c '_internal/opener {LIBRARY} || :'; "
    script += "gcc --version || :; ls; echo > $TMPDIR/a"
    case = assert_passes(bundle(script, allow_system=way == "allow-system"))
    assert not case.isolated
    assert {LIBRARY, "libgcc_s.so.1", "gcc", "stdio.h"} == names(case.borrowed)
    assert all(path in case.notes[-1] for path in case.borrowed)


@pytest.mark.parametrize(
    ("script", "name"),
    [
        (f"_internal/opener {LIBRARY}", LIBRARY),
        ("gcc --version", "gcc"),
        ("cd /usr/bin; cat ../include/stdio.h", "stdio.h"),
    ],
)
def test_without_isolation_what_the_app_cannot_do_without_fails_it(bundle, monkeypatch, script, name):
    monkeypatch.setenv(SWITCH, "1")
    case = verdict(bundle(script))
    assert (case.outcome, case.needs_system, name in case.cause) == ("failed", True, True)


def test_on_a_system_of_unknown_layout_glibc_fails_no_case(bundle, monkeypatch):
    monkeypatch.setenv(SWITCH, "1")
    for module in ("reruns", "runner", "session"):
        monkeypatch.setattr(f"freezer.smoke.{module}.base_system", lambda: None)
    assert_passes(bundle("_internal/opener libm.so.6"))


@pytest.mark.parametrize("switch", [pytest.param("0", marks=needs_namespaces), "1"])
def test_the_libraries_of_the_basic_programs_are_not_the_apps(bundle, monkeypatch, switch):
    monkeypatch.setenv(SWITCH, switch)
    library = next(name for name in sorted(base_system().withheld) if name.startswith("libtinfo"))
    case = verdict(bundle(f"bash -c '_internal/opener {library}'"))
    assert (case.outcome, names(case.borrowed)) == ("failed", {library})


@pytest.mark.parametrize("switch", ["0", "1"])
def test_external_data_in_a_system_folder_is_not_borrowed(tmp_path, monkeypatch, switch):
    monkeypatch.setenv(SWITCH, switch)
    monkeypatch.setenv("DATA", "/usr/include/stdio.h")
    data = (DataTarget("big", "external", env="DATA"),)
    assert assert_passes(make_bundle(tmp_path / "app", 'cat "$DATA"', Case("run"), data=data)).borrowed == ()


@needs_namespaces
@pytest.mark.parametrize("script", ["head -c 9000000 /dev/zero", "head -c 9000000 /dev/zero > result"])
def test_a_full_disk_is_an_error_that_says_so(tmp_path, script):
    folder = make_bundle(tmp_path / "app", script, Case("run"))
    (tmp_path / "small").mkdir()
    command = (
        'mount -t tmpfs -o size=3m none small && TMPDIR=$PWD/small "$0" -m freezer smoke "$1" --json; ls small >&2'
    )
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", command, sys.executable, folder], cwd=tmp_path, capture_output=True, text=True
    )
    report = json.loads(done.stdout)
    assert "TMPDIR" in report["error"]["fix"] and not report["cases"]
    assert "Traceback" not in done.stderr and "freezer-run" not in done.stderr


def test_a_scripts_interpreter_is_reported(bundle, monkeypatch):
    monkeypatch.setenv(SWITCH, "1")
    folder = bundle("_internal/a")
    (folder / "_internal/a").write_text(f"#!{os.path.realpath(sys.executable)} -S\n")
    (folder / "_internal/a").chmod(0o755)
    assert os.path.realpath(sys.executable) in verdict(folder).borrowed


def test_a_run_that_is_neither_isolated_nor_traced_says_so(bundle, monkeypatch):
    monkeypatch.setenv(SWITCH, "1")
    monkeypatch.setenv("FREEZER_NO_PTRACE", "1")
    (case,) = smoke(bundle("true"), SmokeOptions(), Progress()).cases
    assert (case.isolated, case.borrowed) == (False, None)
    assert any("could not be traced" in note for note in case.notes)


def test_the_bundles_files_that_any_process_used_are_known(bundle):
    folder = bundle("sh -c 'cd _internal; test -e a; ./opener libz.so.1'")
    manifest = read_manifest(folder)
    with BundleSession(folder, manifest) as session:
        assert session.run(manifest.cases[0]).observed.own == {"app", "_internal", "_internal/a", "_internal/opener"}
