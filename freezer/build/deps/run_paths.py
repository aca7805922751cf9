"""Lets a wheel's native files find the libraries that the bundle supplies, with no LD_LIBRARY_PATH.

The interpreter's own run path serves most of them. It does not serve a program, nor a library with a DT_RUNPATH.
"""

import posixpath
import re

from freezer.cache.layer import LayerWriter
from freezer.target.layout import INTERNAL

_ON_EVERY_LINUX = re.compile(r"(ld-linux.*|lib(c|m|mvec|dl|pthread|rt|util|resolv|anl|z))\.so\b.*")
# Loaded with the interpreter, so that a wheel finds them however it searches, and ships untouched.
CPP_RUNTIME = ("libstdc++.so.6", "libgcc_s.so.1")


def give_run_paths(writer: LayerWriter) -> None:
    own = {posixpath.basename(path) for path in writer.binaries}
    for bundle_path, binary in list(writer.binaries.items()):
        needed = {name for name in binary.needed if not _ON_EVERY_LINUX.fullmatch(name)}
        if needed and binary.is_program and ".so" not in posixpath.basename(bundle_path):
            up = posixpath.relpath(INTERNAL, posixpath.dirname(bundle_path))
            relative = [folder for folder in binary.search_path if "ORIGIN" in folder]
            writer.set_run_path(bundle_path, [*relative, f"$ORIGIN/{up}", f"$ORIGIN/{up}/lib"])
        elif binary.search_path and needed.difference(own, CPP_RUNTIME):
            writer.inherit_run_path(bundle_path)
