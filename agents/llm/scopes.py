"""Terms that hold for every call made inside a `with` block, however deep."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any


@dataclass(frozen=True)
class Scope:
    # Names the piece of work, such as "experiment:12". `cap` and `replay` reach over all its calls.
    label: str = ""
    # A part of that work, such as "train", for telling costs apart.
    step: str = ""
    # Dollars. A call that could take the label past this raises `CapReached` and is not made.
    cap: Decimal | None = None
    # Store replies, and answer a repeated request of the same label and step from the store.
    replay: bool = False
    # Runs before each call. Whatever it raises stops the call, which is how work is cancelled.
    before_call: Callable[[], None] | None = None


_current: ContextVar[Scope | None] = ContextVar("model_scope", default=None)


def current_scope() -> Scope:
    return _current.get() or Scope()


@contextmanager
def scope(**terms: Any) -> Iterator[None]:
    """Set fields of `Scope`; the rest are inherited. Start threads with `contextvars.copy_context().run`."""
    inner = replace(current_scope(), **terms)
    if (inner.replay or inner.cap is not None) and not inner.label:
        raise ValueError("A scope with a cap or replay needs a label.")
    token = _current.set(inner)
    try:
        yield
    finally:
        _current.reset(token)
