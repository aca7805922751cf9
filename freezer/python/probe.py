"""Describes the Python that runs it. Other interpreters run this file as a script, so it imports only their library."""

import json
import os
import platform
import sys
import sysconfig


def describe() -> "dict[str, str]":
    short = "{}.{}".format(*sys.version_info)
    bases = {"base": sys.base_prefix, "platbase": sys.base_exec_prefix}
    paths = sysconfig.get_paths(vars=bases)
    if os.path.isdir(os.path.join(sys.base_prefix, "DLLs")):
        executable = os.path.join(sys.base_prefix, "python.exe")
        dynload = os.path.join(sys.base_prefix, "DLLs")
        library = os.path.join(sys.base_prefix, "python{}.dll".format(short.replace(".", "")))
    else:
        executable = os.path.join(sys.base_exec_prefix, "bin", "python" + short)
        dynload = os.path.join(paths["platstdlib"], "lib-dynload")
        library = os.path.join(*(sysconfig.get_config_var(name) or "" for name in ("LIBDIR", "INSTSONAME")))
    return {
        "executable": os.path.realpath(executable if os.path.exists(executable) else sys.executable),
        "version": platform.python_version(),
        "short": short,
        "build": sys.version,
        "prefix": sys.base_prefix,
        "stdlib": paths["stdlib"],
        "dynload": dynload,
        "include": paths["include"],
        "library": library,
    }


if __name__ == "__main__":
    sys.stdout.write(json.dumps(describe()))
