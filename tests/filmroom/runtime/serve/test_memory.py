import threading
from types import SimpleNamespace

import pytest

from filmroom.runtime.serve import memory


def test_a_process_shrinks_once_after_each_busy_spell(monkeypatch):
    clock, shrunk = SimpleNamespace(used=0, spell=0), []
    seconds_of_work = iter([0, 0, 5, 5, 0.01, 0, 3, 0])

    def sleep(_):
        clock.used += next(seconds_of_work)
        clock.spell += 1

    monkeypatch.setattr(memory, "time", SimpleNamespace(sleep=sleep, process_time=lambda: clock.used))
    with pytest.raises(StopIteration):
        memory._watch(lambda: shrunk.append(clock.spell))
    assert shrunk == [1, 5, 8]


def test_a_process_forgets_where_there_is_no_glibc(monkeypatch):
    forgotten = threading.Event()
    monkeypatch.setattr(memory.ctypes, "CDLL", lambda _: object())
    monkeypatch.setattr(memory, "_watch", lambda *steps: [step() for step in steps])
    memory.shrink_when_idle(forgotten.set)
    assert forgotten.wait(30)
