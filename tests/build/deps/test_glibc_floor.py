import sys

import pytest

from freezer.base.errors import BuildError
from freezer.build.deps.glibc_floor import GlibcFloor, glibc_floor
from freezer.build.plan import Plan, Planned
from freezer.target.binary import Binary
from tests.build.folders import compile_c

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="ELF files")
SITE = "_internal/lib/python3.11/site-packages"


def plan_of(folder, tag, function="attach", needed=()):
    (folder / "WHEEL").write_text(f"Wheel-Version: 1.0\nTag: py3-none-{tag}\n")
    library = compile_c(folder / "libnew.so", f"int {function}(void) {{ return 0; }}", "-shared")
    sources = {f"{SITE}/kit-1.dist-info/WHEEL": folder / "WHEEL", f"{SITE}/kit/libnew.so": library}
    files = {path: Planned(str(source), 0, "", False, "dependencies", "kit") for path, source in sources.items()}
    binaries = {
        f"{SITE}/kit/libnew.so": ("kit", Binary(None, [], [], [2, 34], False)),
        "_internal/bin/python": ("python", Binary(None, list(needed), [], [2, 17], True)),
    }
    return Plan(files, binaries=binaries)


@pytest.mark.parametrize("tag", ["any", "manylinux2014_x86_64", "manylinux_2_28_x86_64"])
def test_a_helper_beyond_what_its_wheel_promises_is_set_apart(tmp_path, tag):
    floor = glibc_floor(plan_of(tmp_path, tag), "2.28", "2.28", pytest.fail)
    assert floor == GlibcFloor("2.17", {f"{SITE}/kit/libnew.so": "2.34"})
    for loaded in (floor.helpers, None):
        assert glibc_floor(plan_of(tmp_path, tag), "2.28", None, None, loaded) == GlibcFloor("2.34", {})


@pytest.mark.parametrize(
    "how",
    [
        {"tag": "linux_x86_64"},
        {"tag": "manylinux_2_34_x86_64"},
        {"tag": "any", "function": "PyInit_libnew"},
        {"tag": "any", "needed": ["libnew.so"]},
    ],
)
def test_anything_else_counts(tmp_path, how):
    plan, warnings = plan_of(tmp_path, **how), []
    assert glibc_floor(plan, "2.28", None, warnings.append) == GlibcFloor("2.34", {})
    assert [text.partition(",")[0] for text in warnings] == ["kit needs glibc 2.34 (in libnew.so)"]
    with pytest.raises(BuildError, match=r"allows 2\.28"):
        glibc_floor(plan, "2.28", "2.28", None)
