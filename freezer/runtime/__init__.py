"""Runs inside the frozen app: standard library only, and nothing of the rest of freezer."""
