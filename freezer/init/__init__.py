"""A first recipe, from reading a project and the command that used to freeze it. None of the app's code runs."""

from freezer.init.draft import Draft, Dropped
from freezer.init.propose import propose
from freezer.init.render import render

__all__ = ["Draft", "Dropped", "propose", "render"]
