"""The same client for asyncio. It runs the blocking one off the loop, so the two cannot drift apart."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from functools import wraps
from typing import Any, ParamSpec, Self, TypeVar, Unpack

from filmroom_client.blocking import Details, Filmroom, Limits, Options, Run, run_id, within
from filmroom_client.threads import off_loop
from filmroom_client.tools import AsyncTools
from filmroom_client.values import Receipt

P = ParamSpec("P")
T = TypeVar("T")


def _awaitable(method: Callable[P, T]) -> Callable[P, Awaitable[T]]:
    @wraps(method)
    async def call(*args: P.args, **kwargs: P.kwargs) -> T:
        return await off_loop(method, *args, **kwargs)

    return call


class AsyncRun:
    def __init__(self, run: Run) -> None:
        self.blocking = run
        self.id, self.task, self.context = run.id, run.task, run.context
        self.conversation, self.started_at = run.conversation, run.started_at

    async def report(self, messages: Iterable[Any], **details: Unpack[Details]) -> Receipt:
        return await off_loop(self.blocking.report, messages, **details)


class AsyncFilmroom:
    """`Filmroom`, with `await` before whatever may reach the server."""

    def __init__(self, playbook: str, **options: Unpack[Options]) -> None:
        self.blocking = room = Filmroom(playbook, **options)
        self.tools = AsyncTools(room.tools)
        self.filtered = room.filtered
        self.context = _awaitable(room.context)
        self.report = _awaitable(room.report)
        self.outcome = _awaitable(room.outcome)
        self.filter = _awaitable(room.filter)
        self.document = _awaitable(room.document)
        self.payload = _awaitable(room.payload)
        self.search = _awaitable(room.search)
        self.propose = _awaitable(room.propose)
        self.describe = _awaitable(room.describe)
        self.flush = _awaitable(room.flush)
        self.close = _awaitable(room.close)

    @asynccontextmanager
    async def run(
        self, task: str, *, id: str | None = None, conversation: str | None = None, **limits: Unpack[Limits]
    ) -> AsyncIterator[AsyncRun]:
        context = await self.context(task, conversation=conversation, **limits)
        run = Run(self.blocking, run_id(id), task, context, conversation)
        with within(run):
            yield AsyncRun(run)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
