"""Checks a bundle against its manifest, and against a second build."""
