"""Which of the caller's variables can change a package that is built from source, as CMAKE_ARGS does."""

import re

from freezer.base.files import digest_of
from freezer.base.process import tool_environment
from freezer.base.text import is_secret_name

# Nothing says which ones a build reads, so all count but those that describe the login, the terminal or the network.
_OF_THE_SESSION = re.compile(
    r"_|(OLD)?PWD|SHLVL|LINES|COLUMNS|DISPLAY|XAUTHORITY|WINDOWID|STY|HOSTNAME|(COLOR)?TERM.*|.*_COLORS?|.*_PROXY"
    r"|.*_(ID|PID)|.*SESSION.*|(SSH|XDG|DBUS|TMUX|GNOME|KONSOLE|WAYLAND|VSCODE|WT|GITHUB|RUNNER|ACTIONS|CI|FREEZER)(_.*)?",
    re.IGNORECASE,
)


def variables_digest() -> str:
    variables = tool_environment()
    names = (name for name in sorted(variables) if not (_OF_THE_SESSION.fullmatch(name) or is_secret_name(name)))
    return digest_of([(name, variables[name]) for name in names])
