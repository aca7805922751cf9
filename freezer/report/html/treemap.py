"""The squarified treemap layout: areas in proportion to weights, in rows that keep them near to square."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Box:
    """In fractions of the whole's width and height."""

    left: float
    top: float
    width: float
    height: float


def squarify(weights: Sequence[float], aspect: float) -> list[Box]:
    """A box for each weight. They are positive, and largest first. `aspect` is the whole's width over its height."""
    boxes: list[Box] = []
    left, top, width, height = 0.0, 0.0, 1.0, 1.0
    while rest := weights[len(boxes) :]:
        shape = aspect * width / height
        row = rest[: _row_length(rest, max(shape, 1 / shape))]
        taken, kept = sum(row) / sum(rest), sum(rest[len(row) :]) / sum(rest)
        start = 0.0
        for share in (weight / sum(row) for weight in row):
            if shape >= 1:
                boxes.append(Box(left, top + start * height, taken * width, share * height))
            else:
                boxes.append(Box(left + start * width, top, share * width, taken * height))
            start += share
        if shape >= 1:
            left, width = left + taken * width, kept * width
        else:
            top, height = top + taken * height, kept * height
    return boxes


def _row_length(weights: Sequence[float], length: float) -> int:
    """How many weights go along the short side of a space of 1 by `length`."""
    area_per_weight = length / sum(weights)

    def worst_ratio(count: int) -> float:
        square = (sum(weights[:count]) * area_per_weight) ** 2
        return max(weights[0] * area_per_weight / square, square / (weights[count - 1] * area_per_weight))

    count = 1
    while count < len(weights) and worst_ratio(count + 1) <= worst_ratio(count):
        count += 1
    return count
