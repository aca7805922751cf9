import pytest

from freezer.smoke import output


@pytest.fixture
def printed(tmp_path):
    def make(text):
        (tmp_path / "out").write_bytes(text.encode())
        return tmp_path / "out"

    return make


@pytest.mark.parametrize(
    ("text", "expected", "tolerance", "difference"),
    [
        ("a\r\né\r\n", "\ufeffa\né", 0, None),
        ("a\nb\n", "a\nc\n", 0, 'Line 2 of the output is "b", not "c"'),
        ("a\n", "a\nb\n", 0, "ends before line 2"),
        ("a\n", "", 0, "should end before line 1"),
        ("1.0", "1.00", 0, "Line 1"),
        ("loss 0.31 [-1e-9  2.]", "loss 0.30 [ 0.0 2.001]", 0.01, None),
        ("loss 0.32", "loss 0.30", 0.01, "Line 1"),
        ("loss nan", "loss 0.30", 0.01, "Line 1"),
        ("gain 0.30", "loss 0.30", 0.01, "Line 1"),
        ("x" * 500 + "a", "x" * 500 + "b", 0, 'xa", not'),
        ("\x1b[2J", "a", 0, '"\\x1b[2J"'),
    ],
)
def test_first_difference(printed, text, expected, tolerance, difference):
    found = output.first_difference(printed(text), expected, tolerance)
    assert found is None if difference is None else difference in found


def test_contains_reads_across_chunks(printed):
    file = printed("x" * (2**21 - 2) + "need\r\nle")
    assert output.contains(file, "need\nle")
    assert not output.contains(file, "needle")


def test_contains_with_tolerance(printed):
    file = printed("step 1 loss 0.9\nstep 2 loss 0.504 done\n")
    assert output.contains(file, "loss 0.5 do", 0.01)
    assert not output.contains(file, "loss 0.5 do", 0.001)
    assert not output.contains(file, "gain 0.5 do", 0.01)


def test_exception_line_is_that_of_the_last_traceback():
    first = 'Traceback (most recent call last):\n  File "a.py", line 1\n    x\nKeyError: 1\n\n'
    assert output.exception_line(first + first.replace("Key", "Value") + "[PYI-1:ERROR] Failed\n") == "ValueError: 1"
    assert output.exception_line("no traceback\n") is None
