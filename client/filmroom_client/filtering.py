"""The decorator that passes a tool's result through the gate."""

import functools
import inspect
from collections.abc import Callable, Coroutine
from typing import Any, ParamSpec, Protocol, overload

from filmroom_client.threads import off_loop
from filmroom_client.values import Filtered

P = ParamSpec("P")


class Filters(Protocol):
    def __call__(self, tool: str, payload: Any, /) -> Filtered: ...


class Filtering:
    """`@room.filtered`, or `@room.filtered.named("get_order")` if the model knows the tool by another name.

    The decorated function, sync or async, returns the text to hand the model.
    """

    def __init__(self, apply: Filters, tool: str | None = None) -> None:
        self._apply, self._tool = apply, tool

    def named(self, tool: str) -> "Filtering":
        return Filtering(self._apply, tool)

    @overload
    def __call__(
        self, function: Callable[P, Coroutine[Any, Any, Any]]
    ) -> Callable[P, Coroutine[Any, Any, str]]: ...

    @overload
    def __call__(self, function: Callable[P, Any]) -> Callable[P, str]: ...

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        tool = self._tool or function.__name__

        def blocking(*args: Any, **kwargs: Any) -> str:
            return self._apply(tool, function(*args, **kwargs)).text

        async def awaiting(*args: Any, **kwargs: Any) -> str:
            return (await off_loop(self._apply, tool, await function(*args, **kwargs))).text

        wrapper: Callable[..., Any] = awaiting if inspect.iscoroutinefunction(function) else blocking
        functools.update_wrapper(wrapper, function)
        # Frameworks build a tool's schema from these, and some check its result against the return type.
        wrapper.__annotations__ = {**getattr(function, "__annotations__", {}), "return": str}
        vars(wrapper)["__signature__"] = inspect.signature(function).replace(return_annotation=str)
        return wrapper
