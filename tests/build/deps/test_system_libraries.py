import sys
from pathlib import Path

import pytest

from freezer.base.progress import Progress
from freezer.build.deps.native import plan_native_packages
from freezer.build.plan import Part, Plan
from freezer.python.conda_prefix import BUNDLE_PREFIX, CondaInstaller
from freezer.python.locked_toolchain import LockedToolchain
from freezer.python.toolchain import HostToolchain
from freezer.target import Target
from freezer.target.binary import Binary
from freezer.target.host import host_platform
from freezer.target.linux import elf
from tests.build.folders import compile_c
from tests.lock.channel import HERE, PLACEHOLDER, Link, serving

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="ELF files")


class Warnings(Progress):
    def __init__(self):
        self.texts = []

    def warn(self, text):
        self.texts.append(text)


@pytest.fixture
def channel(tmp_path, monkeypatch):
    with serving(tmp_path, monkeypatch) as served:
        programs = {f"bin/{host_platform().machine}-conda-linux-gnu-{name}": name for name in ("strip", "objcopy")}
        scripts = {path: f'#!/bin/sh\nexec {name} "$@"\n'.encode() for path, name in programs.items()}
        served.add(f"binutils_impl_{HERE}", files=scripts)
        yield served


@pytest.fixture
def host(interpreter):
    return HostToolchain(Target(host_platform(), interpreter.short), lambda: interpreter, Path)


def locked(conda, cache):
    return LockedToolchain(
        Target(host_platform(), "3.11"), host_platform(), conda, CondaInstaller(cache, False, Progress()), Path
    )


def binary(*needed, search=(), glibc=()):
    return Binary(None, list(needed), list(search), list(glibc), False)


def library(folder, soname, *needed):
    linked = [str(folder / name) for name in needed]
    return compile_c(folder / soname, "int a;", "-shared", f"-Wl,-soname,{soname},--no-as-needed", *linked).read_bytes()


def planned(toolchain, cache, binaries):
    plan, progress = Plan(binaries=dict(binaries)), Warnings()
    native = plan_native_packages(plan, cache, toolchain, progress)
    return plan.plus(native.part), [package.name for package in native.packages], progress.texts


def test_locked_libraries_ship_with_their_needs_and_licences(channel, cache, tmp_path):
    channel.add("xorg-libx11", files={"lib/libX11.so.6": library(tmp_path, "libX11.so.6")})
    gl = library(tmp_path, "libGL.so.1", "libX11.so.6")
    channel.add("libgl", files={"lib/libGL.so.1.7": gl, "lib/libGL.so.1": Link("libGL.so.1.7")})
    channel.add("libglib")
    needs = binary("libGL.so.1", "libc.so.6", "libcuda.so.1", "libffi.so.8")

    plan, packages, warnings = planned(locked(channel.lock(), cache), cache, {"cv2/cv2.so": ("opencv", needs)})

    assert {path for path in plan.files if ".so" in path} == {"_internal/libGL.so.1", "_internal/libX11.so.6"}
    assert packages == ["libgl", "python", "xorg-libx11"]
    assert Path(plan.files["_internal/licenses/libgl/LICENSE"].source).read_text() == "libgl's licence"
    assert not any("libglib-" in path for path in channel.requests)
    (missing,) = warnings
    assert missing.startswith("opencv needs libffi.so.8 (for cv2.so), which nothing in the lock supplies")


def test_requested_packages_ship_in_condas_layout(channel, cache, tmp_path):
    channel.add("libzlib", "2", {"lib/libz.so.1": library(tmp_path, "libz.so.1"), "bin/unasked": b""})
    files = {
        "bin/sox": f"#!{PLACEHOLDER}/bin/cat\n{PLACEHOLDER}/share/sox\n".encode(),
        "bin/play": Link("sox"),
        "lib/libsox.so.3.0": library(tmp_path, "libsox.so.3", "libz.so.1"),
        "lib/libsox.so.3": Link("libsox.so.3.0"),
        "share/sox/table": b"",
        "share/current": Link("sox"),
        **dict.fromkeys(["include/sox.h", "lib/libsox.a", "share/man/sox.1", "lib/pkgconfig/sox.pc"], b""),
    }
    channel.add("sox", files=files, depends=["libzlib", "mesalib"])
    channel.add("mesalib")

    plan, packages, warnings = planned(locked(channel.lock("sox"), cache), cache, {})

    shipped = {path.removeprefix("_internal/") for path in plan.files if "/licenses/" not in path}
    libraries = {"lib/libsox.so.3", "lib/libsox.so.3.0", "lib/libz.so.1"}
    assert shipped == {"bin/sox", "bin/play", *libraries, "share/sox/table", "share/current/table"}
    assert plan.binaries["_internal/lib/libsox.so.3.0"][1].needed == ["libsox.so.3"]
    assert packages == ["libzlib", "python", "sox"]
    for name in ("sox", "play"):
        script = plan.files[f"_internal/bin/{name}"]
        assert (script.executable, script.owner) == (True, "sox")
        assert Path(script.source).read_text() == f"#!/usr/bin/env cat\n{BUNDLE_PREFIX}/share/sox\n"
    assert warnings == []


def test_a_library_that_a_package_shares_with_python_ships_under_all_its_names(channel, cache, tmp_path):
    files = {"lib/libomp.so": library(tmp_path, "libomp.so"), "lib/libiomp5.so": Link("libomp.so")}
    channel.add("libzlib", "2", files)
    channel.add("mkl", depends=["libzlib"])
    plan = planned(locked(channel.lock("mkl"), cache), cache, {})[0]
    assert plan.binaries["_internal/lib/libiomp5.so"][1].needed == ["libomp.so"]
    assert plan.binaries["_internal/lib/libomp.so"][1].soname == "libomp.so"


def test_a_locked_package_that_is_named_after_a_library_supplies_it(channel, cache, tmp_path):
    channel.add("odd", files={"lib/libodd.so.1": library(tmp_path, "libodd.so.1")})
    channel.add("ccache", depends=["odd"])
    plan, _, warnings = planned(locked(channel.lock(), cache), cache, {"a/a.so": ("a", binary("libodd.so.1"))})
    assert ("_internal/libodd.so.1" in plan.files, warnings) == (True, [])


def test_an_export_from_another_system_keeps_its_versions_and_names_what_differs(channel, cache):
    for version in ("1.0", "2.0"):
        channel.add("sox", version)
    channel.add("jq", "1.8")
    conda = channel.lock("sox=1.0=h1_win", "jq=1.6=h2_win", "vc=14.3=h3", "libzlib=1.0=0")
    assert conda.requested_on(host_platform()) == ("jq", "sox")
    assert conda.versions(host_platform())["sox"] == "1.0"
    (warning,) = planned(locked(conda, cache), cache, {})[2]
    assert warning.endswith("jq is 1.8, not 1.6, vc is missing.")


def test_an_exported_python_package_counts_for_more_than_a_system_library(channel):
    for version in ("1.0", "2.0"):
        channel.add("sox", version)
    channel.add("arrays", "1.26.3", depends=["sox >=2"])
    channel.add("arrays", "2.0")
    assert channel.lock("sox=1.0=h1", "arrays=1.26.4=py311_0").versions(host_platform())["arrays"] == "1.26.3"


def test_an_exported_build_is_kept(channel):
    for build in ("mkl", "openblas"):
        channel.add("libblas", build=build)
    for build in ("mkl", "openblas"):
        assert channel.lock(f"libblas=1.0={build}").on(host_platform())["libblas"].build == build


def test_host_libraries_ship_with_their_own_needs(host, cache, tmp_path):
    library(tmp_path, "libinner.so")
    library(tmp_path, "libouter.so", "libinner.so")
    needed = ("libouter.so", "libc.so.6", "libz.so.1", "libcuda.so.1", "libnowhere.so.3", "libfriend.so")
    binaries = {"a/a.so": ("a", binary(*needed, search=(str(tmp_path),))), "b/libfriend.so": ("b", binary())}
    plan, packages, warnings = planned(host, cache, binaries)
    assert {"_internal/libouter.so", "_internal/libinner.so"} == {path for path in plan.files if "/libz." not in path}
    assert packages == []
    assert [text.partition(", ")[0] for text in warnings] == ["a needs libnowhere.so.3 (for a.so)"]


@pytest.mark.parametrize(("owner", "ships"), [("a", False), ("b", True)])
def test_a_wheels_compiler_runtime_serves_only_itself(host, cache, owner, ships):
    binaries = {"a/a.so": ("a", binary("libgcc_s.so.1")), "x/libgcc_s.so.1": (owner, binary())}
    assert ("_internal/libgcc_s.so.1" in planned(host, cache, binaries)[0].files) == ships


def test_a_build_for_a_gpu_is_locked_only_if_it_is_asked_for(channel):
    channel.add("pytorch", "2.0", build="cuda129", depends=["__cuda"])
    channel.add("pytorch", "2.0", build="cpu")
    for spec, build in {"pytorch=2.0=cuda129": "cuda129", "pytorch": "cpu"}.items():
        assert channel.lock(spec).on(host_platform())["pytorch"].build == build


def test_the_apps_own_library_loses_a_needless_executable_stack(host, cache, tmp_path):
    own = compile_c(tmp_path / "libown.so", "int a;", "-shared", "-Wl,-z,execstack")
    before, part, progress = own.read_bytes(), Part(binaries={"libown.so": ("app", elf.describe(own))}), Warnings()
    part.add_users_file("libown.so", own, "program", "app")
    shipped = plan_native_packages(Plan().plus(part), cache, host, progress).part.files["libown.so"]
    assert not elf.describe(Path(shipped.source)).executable_stack
    assert (shipped.owner, own.read_bytes(), progress.texts) == ("app", before, [])
