"""Runs the app, or only some of its imports, with the changes that a bisection asks for. See protocol.py."""

import _frozen_importlib as bootstrap
import os
import sys

from . import protocol, running
from .importer import PackLoader
from .layout import Bundle
from .watching import wrap_loading

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

    from .watching import Load

# Spawned workers are part of the trial.
PLAN = "_FREEZER_TRIAL"
# What the import system itself reads from a module that it hands out.
_BOOKKEEPING = frozenset(
    ["__name__", "__spec__", "__loader__", "__package__", "__path__", "__file__", "__class__", "__cached__"]
)


def apply(plan_file: str) -> "dict[str, list[str]]":
    import json

    with open(plan_file, encoding="utf-8") as file:
        plan: dict[str, list[str]] = json.load(file)
    os.environ[PLAN] = plan_file
    PackLoader.compiled.use_bytecode(plan.get("bytecode", []))
    lazy = set(plan.get("lazy", []))
    if lazy:
        wrap_loading(lambda load, spec: _postpone(load, spec) if spec.name in lazy else load(spec))
    return plan


def run(bundle: Bundle, plan: "dict[str, list[str]]") -> None:
    if "import" not in plan:
        running.run_entry(bundle)
        return
    try:
        running.new_main()
        running.report_as_python_does(lambda: _import_all(plan["import"]))
    except SystemExit:
        sys.exit(protocol.CANNOT_TELL)


def _import_all(names: "list[str]") -> None:
    for name in names:
        __import__(name)


def _postpone(load: "Load", spec: "ModuleSpec") -> "ModuleType":
    """A stand-in that loads the module at first use. importlib's LazyLoader would initialise an extension at once."""
    loaded: list[ModuleType] = []

    def real() -> "ModuleType":
        if not loaded:
            children = {name: value for name, value in vars(stand_in).items() if not name.startswith("__")}
            sys.modules.pop(spec.name, None)
            loaded.append(load(spec))
            for name, value in children.items():
                vars(loaded[0]).setdefault(name, value)
            parent, _, name = spec.name.rpartition(".")
            if parent in sys.modules and vars(sys.modules[parent]).get(name) is stand_in:
                setattr(sys.modules[parent], name, loaded[0])
        return loaded[0]

    class Postponed(type(sys)):  # type: ignore[misc]
        def __getattr__(self, name: str) -> "Any":
            if name in _BOOKKEEPING:
                raise AttributeError(name)
            return getattr(sys.modules[spec.name] if loading() else real(), name)

        def __setattr__(self, name: str, value: object) -> None:
            is_child = getattr(value, "__name__", None) == f"{spec.name}.{name}"
            if name in _BOOKKEEPING or (is_child and not loaded):
                super().__setattr__(name, value)
            else:
                setattr(sys.modules[spec.name] if loading() else real(), name, value)

        def __dir__(self) -> "list[str]":
            return dir(real())

    def loading() -> bool:
        return not loaded and sys.modules.get(spec.name, stand_in) is not stand_in

    stand_in: ModuleType = Postponed(spec.name)
    bootstrap._init_module_attrs(spec, stand_in)
    sys.modules[spec.name] = stand_in
    return stand_in
