"""The one place where the runtime sees every module being loaded, however it was imported."""

import _frozen_importlib as bootstrap
import _thread
import gc
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType

    Load = Callable[[ModuleSpec], ModuleType]

_MANY_OBJECTS = 5000


def wrap_loading(wrapper: "Callable[[Load, ModuleSpec], ModuleType]") -> None:
    """Put `wrapper(load, spec)` around each load. The audit event would miss importlib.import_module."""
    from types import MethodType  # not importable yet when this module loads

    load = bootstrap._load_unlocked  # type: ignore[attr-defined]
    # Bound like a method, which adds no frame of its own to every import.
    bootstrap._load_unlocked = MethodType(wrapper, load)  # type: ignore[attr-defined]


def adapt_after_import(adapters: "dict[str, Callable[[ModuleType], None]]") -> None:
    def load_and_adapt(load: "Load", spec: "ModuleSpec") -> "ModuleType":
        module = load(spec)
        if spec.name in adapters:
            adapters[spec.name](module)
        return module

    for name in adapters.keys() & sys.modules.keys():
        adapters[name](sys.modules[name])
    wrap_loading(load_and_adapt)


def pause_collector_for(folder: str) -> None:
    """Importing a library makes many objects and little garbage, so collecting meanwhile is wasted time.

    The app's own modules are not covered, since they may do all of their work while being imported.
    """
    pausing = _thread.allocate_lock()
    gc.unfreeze()  # some Pythons start with frozen objects; any that are frozen later are the app's choice

    def load_uncollected(load: "Load", spec: "ModuleSpec") -> "ModuleType":
        if not (spec.origin or "").startswith(folder) or not pausing.acquire(blocking=False):
            return load(spec)
        usual = gc.get_threshold()
        paused = (0, *usual[1:])
        gc.set_threshold(*paused)
        try:
            return load(spec)
        finally:
            # What a large import made would be walked once in each generation. This ages it in one step.
            if gc.get_count()[0] > _MANY_OBJECTS and not gc.get_freeze_count():
                gc.freeze()
                gc.unfreeze()
            if gc.get_threshold() == paused:
                gc.set_threshold(*usual)
            pausing.release()

    wrap_loading(load_uncollected)
