"""The command line: one module for each command, which parses, calls a workflow and returns a Report."""

from freezer.cli.run import main

__all__ = ["main"]
