"""One thread a call. A pool would not survive a fork, and would let a hung server fill it up."""

import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def start(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Future[T]:
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(function(*args, **kwargs))
        except BaseException as error:
            future.set_exception(error)

    try:
        threading.Thread(
            target=contextvars.copy_context().run, args=[work], name="filmroom", daemon=True
        ).start()
    except RuntimeError:  # Python is shutting down, or the process may have no more threads.
        work()
    return future


async def off_loop(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    import asyncio  # Here, since hooks start afresh with each prompt and never need it.

    return await asyncio.wrap_future(start(function, *args, **kwargs))
