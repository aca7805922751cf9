"""Smoke runs: a bundle's cases, run in a disposable view, and the verdicts on them."""
