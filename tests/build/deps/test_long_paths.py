import pytest

from freezer.base.errors import UsageError
from freezer.build.deps.long_paths import fit_for_windows
from freezer.build.plan import Plan

SITE = "_internal/Lib/site-packages/"
DEEP = "third_party/" * 14


def plan_of(contents):
    plan = Plan()
    for path, content in contents.items():
        plan.add_bytes(path, content.encode(), "dependencies", "torch")
    return plan


def test_deep_licences_are_moved_and_stay_in_the_record():
    texts = {f"torch-2.dist-info/licenses/{top}/{DEEP}fmt/LICENSE": top for top in ("a", "b")}
    texts["torch-2.dist-info/licenses/LICENSE"] = "own"
    record = SITE + "torch-2.dist-info/RECORD"
    listed = "".join(f"{name},{text},1\r\n" for name, text in texts.items())
    plan = plan_of({SITE + name: text for name, text in texts.items()} | {record: listed})
    fit_for_windows(plan)
    assert max(map(len, plan.files)) <= 180
    rows = [line.split(",") for line in plan.files[record].source.decode().splitlines()]
    assert [plan.files[SITE + name].source.decode() for name, _, _ in rows] == ["a", "b", "own"]
    assert rows[0][0].endswith("/fmt/LICENSE") and rows[2][0] == "torch-2.dist-info/licenses/LICENSE"


@pytest.mark.parametrize("path", [f"{SITE}pkg/{DEEP}model.py", "x" * 181, "😀" * 91, f"{SITE}aux.py", "a\udcff"])
def test_other_paths_that_do_not_fit_are_refused_by_name(path):
    fit_for_windows(plan_of({"x" * 180: ""}))
    with pytest.raises(UsageError) as error:
        fit_for_windows(plan_of({path: ""}))
    assert repr(path)[:100] in error.value.cause
