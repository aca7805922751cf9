import pytest

from freezer.bundle.pruning import load_rules, reasons_to_prune

FOR_COMPILERS = {"torch/include/ATen/ATen.h", "numpy/_core/lib/libnpymath.a"}
USELESS = {"torch/bin/test_api", "torch/lib/libjitbackend_test.so", "torch/_C/__init__.pyi"}
NEEDED = {"torch/bin/torch_shm_manager", "torch/testing/__init__.py", "scipy/stats/tests/a.py", "torch/lib/libc10.so"}


@pytest.mark.parametrize(("keep_headers", "pruned"), [(False, USELESS | FOR_COMPILERS), (True, USELESS)])
def test_only_what_no_app_needs_is_pruned(keep_headers: bool, pruned: set[str]) -> None:
    rules = load_rules(keep_headers=keep_headers)
    assert set(reasons_to_prune(rules, [*FOR_COMPILERS, *USELESS, *NEEDED])) == pruned
