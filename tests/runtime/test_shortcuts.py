import dataclasses
import inspect
import sys
from types import ModuleType

import pytest

from freezer.runtime import shortcuts


@pytest.fixture
def library(tmp_path, monkeypatch):
    module = ModuleType("library")
    module.__file__ = str(tmp_path / "library.py")
    exec(compile("import sys\ndef frame():\n    return sys._getframe()", module.__file__, "exec"), vars(module))
    monkeypatch.setitem(sys.modules, "library", module)
    return module


@pytest.fixture
def searches(tmp_path, monkeypatch):
    """The objects that still reach inspect's own search."""
    asked, search = [], inspect.getmodule
    monkeypatch.setattr(inspect, "getmodule", lambda subject, name: asked.append(subject) or search(subject, name))
    shortcuts.find_modules_of_frames(inspect, str(tmp_path))
    return asked


def test_a_dependencys_frame_needs_no_search(library, searches):
    assert inspect.getmodule(library.frame()) is library
    assert not searches


def test_other_frames_and_objects_get_inspects_own_answer(library, searches):
    generated = eval("sys._getframe()", vars(library))

    assert inspect.getmodule(generated) is None
    assert inspect.getmodule(sys._getframe()) is sys.modules[__name__]
    assert inspect.getmodule(library.frame) is library


def test_a_module_that_was_replaced_is_left_to_the_search(library, searches):
    sys.modules["library"] = ModuleType("library")
    frame = library.frame()

    assert inspect.getmodule(frame) is None
    assert frame in searches


def test_dataclasses_with_the_same_fields_share_nothing(monkeypatch):
    compiled = []
    monkeypatch.setattr(dataclasses, "exec", exec, raising=False)
    monkeypatch.setattr(shortcuts, "compile", lambda *given: compiled.append(given) or compile(*given), raising=False)
    shortcuts.compile_methods_once(dataclasses)

    first, second = (dataclasses.make_dataclass(name, [("x", int, name)], frozen=True) for name in "AB")

    assert (repr(first()), repr(second())) == ("A(x='A')", "B(x='B')")
    assert first(1) == first(1) != second(1)
    assert first.__init__.__code__ is not second.__init__.__code__
    assert len(compiled) == len(set(compiled)) > 0
