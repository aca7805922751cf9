"""Every app in fixtures/crashes gets the signal and the library of its truth.toml."""

import pytest

from tests.crash.cases import TRUTHS, run_and_check


@pytest.mark.parametrize("name", TRUTHS)
def test_case(name, bundle, run):
    if crash := run_and_check(name, bundle, run, hang_seconds=2, seconds=60):
        assert crash.signal == TRUTHS[name].get("signal")
        assert crash.swallowed == (name == "swallowed")
    if name == "cxx_abort":
        assert "load(_object*, _object*)" in [frame.symbol for frame in crash.native_stack]
