"""The client. Nothing that an agent calls on its way through a task raises because of the server."""

import json
import os
import threading
import uuid
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack
from urllib.parse import quote

from filmroom_client import places
from filmroom_client.contexts import Contexts, choose_target, default_target
from filmroom_client.errors import FilmroomError, log
from filmroom_client.filtering import Filtering
from filmroom_client.outbox import Letter, Outbox
from filmroom_client.tools import Tools
from filmroom_client.transport import Transport, server_url
from filmroom_client.values import (
    Context,
    Filtered,
    Receipt,
    Source,
    Stage,
    as_text,
    heading_note,
    outcome,
    timestamp,
)


class Options(TypedDict, total=False):
    url: str | None  # FILMROOM_URL
    token: str | None  # FILMROOM_TOKEN
    home: str | Path | None  # FILMROOM_CLIENT_HOME
    timeout: float  # Seconds that one request may keep the agent waiting.
    pause: float  # Seconds without requests after one has failed.
    stage: Stage | None  # FILMROOM_STAGE
    release: int | None  # FILMROOM_RELEASE


class Limits(TypedDict, total=False):
    budget_tokens: int | None
    max_entries: int | None
    earlier: Iterable[str | None]
    stage: Stage | None
    release: int | None


class Verdict(TypedDict, total=False):
    source: Source
    score: float | None
    feedback: str | None
    expected: Any


class Details(Verdict, total=False):
    success: bool | None
    system: str | list[Any] | None
    tools: list[Any] | None
    cited: list[str] | None
    tags: list[str] | None
    model: str | None
    conversation: str | None
    started_at: datetime | None
    usage: Any
    user: str | None
    agent_version: str | None


@dataclass(frozen=True)
class Run:
    """One attempt at a task, or one turn of a conversation."""

    room: "Filmroom"
    id: str
    task: str
    context: Context
    conversation: str | None = None
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))

    def report(self, messages: Iterable[Any], **details: Unpack[Details]) -> Receipt:
        if self.conversation:
            details = {"conversation": self.conversation, "started_at": self.started_at, **details}
        return self.room.report(messages, task=self.task, id=self.id, context_id=self.context.id, **details)


_current: ContextVar[Run | None] = ContextVar("filmroom_run", default=None)


@contextmanager
def within(run: Run) -> Iterator[None]:
    """Tools called in here know their run, whichever thread or asyncio task runs it."""
    # Not reset by token: a generator that streams an answer may be closed in another context.
    outer = _current.get()
    _current.set(run)
    try:
        yield
    finally:
        _current.set(outer)


class Filmroom:
    """One playbook on one server. Make one and share it between threads."""

    def __init__(self, playbook: str, **options: Unpack[Options]) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"Filmroom() has no option {min(unknown)!r}.")
        self.playbook = playbook
        self._target = choose_target(options.get("stage"), options.get("release")) or default_target()
        self.url = server_url(options.get("url"))
        token = (options.get("token") or os.environ.get("FILMROOM_TOKEN", "")).strip()
        timeout = options.get("timeout") or float(os.environ.get("FILMROOM_CLIENT_TIMEOUT") or 3)
        self._transport = Transport(self.url, playbook, token, timeout, options.get("pause", 15))
        self.folder = Path(options.get("home") or places.home()) / f"{playbook}-{places.digest(self.url)}"
        self.outbox = Outbox(self.folder, self._transport)
        self.tools = Tools(self.document, self.payload)
        self.filtered = Filtering(self.filter)
        self._contexts = Contexts(self.folder, self._transport, self._target)
        weakref.finalize(self, _abandon, self.outbox, self._transport.timeout)

    @contextmanager
    def run(
        self, task: str, *, id: str | None = None, conversation: str | None = None, **limits: Unpack[Limits]
    ) -> Iterator[Run]:
        """Fetch the task's context. Inside the block, filtered tools know which task they serve."""
        run = Run(
            self, run_id(id), task, self.context(task, conversation=conversation, **limits), conversation
        )
        with within(run):
            yield run

    def context(
        self,
        task: str,
        *,
        conversation: str | None = None,
        earlier: Iterable[str | None] = (),
        budget_tokens: int | None = None,
        max_entries: int | None = None,
        stage: Stage | None = None,
        release: int | None = None,
    ) -> Context:
        """`earlier` are the ids of contexts that the agent still has. The text does not repeat them."""
        body = {
            "task": task,
            "conversation": conversation,
            "earlier": [context_id for context_id in earlier if context_id],
            "budget_tokens": budget_tokens,
            "max_entries": max_entries,
        }
        context = self._contexts.fetch(body, choose_target(stage, release))
        if not context.fallback:
            self.outbox.wake()
        return context

    def report(
        self,
        messages: Iterable[Any],
        *,
        task: str | None = None,
        id: str | None = None,
        context_id: str | None = None,
        **details: Unpack[Details],
    ) -> Receipt:
        """Send a run, in OpenAI's or Anthropic's shape. Leave `success` out if it is not known yet."""
        if unknown := details.keys() - Details.__annotations__.keys():
            raise TypeError(f"report() has no argument {min(unknown)!r}.")
        if isinstance(messages, str | dict):
            raise TypeError("report() takes the conversation as a list of messages.")
        body: dict[str, Any] = {"id": run_id(id), "task": task, "context_id": context_id, **details}
        # The time keeps turns in order, even if one of them has to wait in the outbox.
        if body.get("started_at") or body.get("conversation"):
            body["started_at"] = timestamp(body.get("started_at") or datetime.now(UTC))
        success, source = body.pop("success", None), body.pop("source", None)
        told = {name: body.pop(name, None) for name in ("score", "feedback", "expected")}
        if success is not None or told["score"] is not None:
            body["outcome"] = outcome(success, source or "check", **told)
        elif any(value is not None for value in told.values()):
            log.warning(
                "Filmroom: run %s has feedback or an expected answer, but no `success` or `score`.",
                body["id"],
            )
        return self.outbox.post(Letter(body["id"], "run", {**body, "messages": list(messages)}))

    def outcome(
        self,
        run_id: str,
        success: bool | None = None,
        *,
        source: Source = "check",
        score: float | None = None,
        feedback: str | None = None,
        expected: Any = None,
    ) -> Receipt:
        """Give a reported run its outcome later, or correct it. A `score` may stand in for `success`."""
        if success is None and score is None:
            raise TypeError("outcome() needs `success` or a `score`.")
        body = outcome(success, source, score, feedback, expected)
        return self.outbox.post(Letter(str(run_id), "outcome", body))

    def filter(self, tool: str, payload: Any, *, run: Run | None = None) -> Filtered:
        """A tool's result without the fields that reviewers agreed to drop. On any failure, all of it."""
        run = run or self._run()
        try:
            whole = as_text(payload)
        except Exception as error:  # An object's own serialiser may raise anything.
            return _unfiltered(tool, payload, str(payload), f"It cannot be written as JSON: {error}.")
        if not whole.lstrip().startswith(("{", "[")):  # Prose and single values have no fields.
            return Filtered(payload, whole)
        body = {"tool": tool, "payload": payload if isinstance(payload, str) else json.loads(whole)}
        if run:
            body |= {"task": run.task, "context_id": run.context.id}
        try:
            answer = self._transport.ask("POST", "/filter", body | self._target, expect="omitted")
        except FilmroomError as error:
            return _unfiltered(tool, payload, whole, str(error))
        return Filtered(answer["payload"], answer["text"], tuple(answer["omitted"]), answer["ref"])

    # What follows has nothing to fall back on, and raises FilmroomError.

    def document(self, key: str, *, context_id: str | None = None) -> str:
        """A live entry's text, with its heading. The gate learns that the context lacked it."""
        path = f"/entries/{quote(key.strip('[] '), safe='')}"
        entry = self._transport.ask("GET", path, self._reading(context_id), expect="content")
        mark = f"[{entry['key']}] " if entry.get("citations", True) else ""
        return mark + "\n".join(filter(None, [entry["summary"], entry["content"]])) + heading_note(entry)

    def payload(self, ref: str) -> Any:
        """The whole of a result that was filtered within the last day."""
        return self._transport.ask("GET", f"/payloads/{quote(ref.strip(), safe='')}", expect="payload")[
            "payload"
        ]

    def search(self, query: str, *, limit: int = 10, context_id: str | None = None) -> list[dict[str, Any]]:
        """With `citations` off, each `key` is a handle, which `document` and `propose` accept."""
        asked = {"q": query, "limit": limit, **self._reading(context_id)}
        found = self._transport.ask("GET", "/entries", asked, expect="items")["items"]
        return [{**entry, "key": entry.get("handle", entry["key"])} for entry in found]

    def propose(self, content: str, *, replaces: str | None = None, **fields: Any) -> dict[str, Any]:
        """Put a lesson in the reviewers' inbox. `fields` are a delta's: `section`, `summary`, `runs`..."""
        change = {"op": "revise", "targets": [replaces.strip("[] ")]} if replaces else {"op": "add"}
        return self._transport.ask("POST", "/deltas", {**change, "content": content, **fields}, expect="op")

    def describe(self) -> dict[str, Any]:
        """The playbook's settings and release. It proves the address, the token and the slug."""
        return self._transport.ask("GET", "", expect="slug")

    def flush(self) -> int:
        """Send what is kept on disk now, and return how many reports went."""
        return self.outbox.flush()

    def close(self) -> None:
        self.outbox.close(self._transport.timeout)
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _reading(self, context_id: str | None) -> dict[str, Any]:
        """The task's context decides. With no stage, a reviewer's token would be shown the newest entries."""
        run = self._run()
        context_id = context_id or (run.context.id if run else None)
        return {"context_id": context_id, **(self._target or {"stage": "production"})}

    def _run(self) -> Run | None:
        run = _current.get()
        return run if run and (run.room.url, run.room.playbook) == (self.url, self.playbook) else None


def run_id(given: str | None) -> str:
    """Chosen here and not by the server, so that sending a run again cannot store it twice."""
    return uuid.uuid4().hex if given in (None, "") else str(given)


def _abandon(outbox: Outbox, timeout: float) -> None:
    """At Python's exit, kept reports get a moment. A client that is merely collected holds nothing up."""
    outbox.close(0 if threading.main_thread().is_alive() else timeout)


def _unfiltered(tool: str, payload: Any, text: str, reason: str) -> Filtered:
    log.warning("Filmroom: passing on the result of %s unfiltered. %s", tool, reason)
    return Filtered(payload, text, fallback=reason)
