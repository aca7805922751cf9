from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from freezer.report.html.size_map import size_map
from freezer.report.html.treemap import squarify
from tests.report.html.results import manifest_of


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.integers(1, 10**11), max_size=20), st.floats(0.01, 100))
def test_boxes_are_in_proportion_inside_and_apart(weights, aspect):
    weights.sort(reverse=True)
    boxes = squarify(weights, aspect)
    assert [box.width * box.height for box in boxes] == pytest.approx([each / sum(weights) for each in weights])
    assert all(max(box.left + box.width, box.top + box.height) <= 1 + 1e-9 for box in boxes)
    for a, b in combinations(boxes, 2):
        across = min(a.left + a.width, b.left + b.width) - max(a.left, b.left)
        down = min(a.top + a.height, b.top + b.height) - max(a.top, b.top)
        assert min(across, down) <= 1e-9


def test_boxes_are_near_to_square():
    assert all(0.5 < 2 * box.width / box.height < 2 for box in squarify([1] * 50, 2))


def test_small_packages_share_a_tile_and_empty_ones_have_none():
    files = [("dependencies", f"tiny{index}", 1) for index in range(40)]
    files += [("dependencies", "torch", 9000), ("program", "app", 500), ("program", "blank", 0), ("data", "none", 0)]
    layers = size_map(manifest_of("demo", files), "tile").layers
    assert {layer.name: [(tile.name, tile.size) for tile in layer.children] for layer in layers} == {
        "dependencies": [("torch", 9000), ("40 smaller", 40)],
        "program": [("app", 500)],
    }
