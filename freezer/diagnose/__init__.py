"""Rules as data: evidence in, cause and fix out."""

from freezer.diagnose.findings import Finding, diagnose
from freezer.diagnose.reading import excerpt
from freezer.diagnose.shipped import Shipped

__all__ = ["Finding", "Shipped", "diagnose", "excerpt"]
