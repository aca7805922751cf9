"""Finds the modules behind a crash. It runs nothing itself: the caller hands it a function that makes one trial."""
