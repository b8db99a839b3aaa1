from datetime import datetime
from typing import Annotated, Any, Literal

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema
from pydantic import BeforeValidator

from agents import erase
from filmroom.api.base import P, Window, enter
from playbooks.errors import Invalid
from playbooks.limits import clean
from playbooks.models import Reflection, Run, Transcript
from playbooks.privacy import scrub
from playbooks.runs import record
from playbooks.runs.filters import filter_runs
from playbooks.traces import Outcome, Trace
from playbooks.traces.content import as_text
from playbooks.traces.messages import normalise_messages, normalise_tools
from playbooks.traces.trace import NO_SCORE, is_unrated, read_usage
from playbooks.traces.unread import list_warnings

router = Router(tags=["Agents"])

RunStatus = Literal["queued", "reflecting", "reflected", "skipped", "failed"]
Source = Literal["label", "check", "human", "model"]


def _score_or_none(given: Any) -> Any:
    return None if isinstance(given, str) and given.strip().lower() in NO_SCORE else given


class UsageOut(Schema):
    """What the agent spent."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = Field(None, description="In US dollars.")
    seconds: float | None = None


class OutcomeIO(Schema):
    success: bool | None = Field(None, description="Left out, the playbook's `success_score` decides.")
    source: Source = Field("check", description="Who judged. It is required with `success`.")
    score: Annotated[float | None, BeforeValidator(_score_or_none)] = None
    feedback: str | None = None
    expected: Any = Field(None, description="The right answer. If it is no string, it is stored as JSON.")

    def has_empty_score(self) -> bool:
        return "score" in self.model_fields_set and is_unrated(self.dict())

    def outcome(self) -> Outcome:
        # A stated success counts at once, so it must not pass for a verified one by default.
        if self.success is not None and "source" not in self.model_fields_set:
            raise Invalid("An outcome with `success` needs a `source`: label, check, human or model.")
        return Outcome(self.success, self.source, self.score, self.feedback or "", as_text(self.expected))


class RunIn(Schema):
    id: str | int | None = Field(None, description="Yours. Sending it again stores nothing new.")
    conversation: str | int | None = Field(None, description="Reports that share it are turns of one run.")
    context_id: str | None = Field(None, description="Without it, no entry counts as served.")
    task: str | None = Field(None, description="By default, the user's first message that is no greeting.")
    messages: list[Any] = []  # A task and what it cited are enough to teach the gate.
    system: str | list[Any] | None = None
    tools: list[Any] | None = None
    cited: list[str] | None = Field(
        None, description="Keys that the agent used; `[]` for none. By default, those in its own text."
    )
    outcome: OutcomeIO | None = None
    tags: list[str] | None = None
    model: str | None = None
    started_at: datetime | None = Field(None, description="Without a zone it is UTC. By default, now.")
    usage: dict[str, Any] | None = Field(None, description="As in the answer, or in OpenAI's or Anthropic's.")
    user: str | int | None = None
    agent_version: str | int | None = None


class RunOut(Schema):
    id: str
    conversation: str | None
    task: str
    title: str
    outcome: OutcomeIO | None
    status: RunStatus
    error: str | None
    context_id: str | None
    cited: list[str] | None
    tags: list[str]
    release: int | None
    model: str | None
    agent_version: str | None
    user: str | None
    usage: UsageOut
    started_at: datetime
    created_at: datetime
    erased_at: datetime | None


class RunReported(RunOut):
    warnings: list[str] = Field(description="The parts that were kept but not understood, and any gaps.")


class RunWhole(RunReported):
    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]]
    reflection: dict[str, Any] | None


class RunFilters(Window):
    q: str = Field("", description="Words in the task, the messages, or the names and arguments of calls.")
    outcome: Literal["", "success", "failure", "none", "verified", "unverified"] = ""
    status: RunStatus | Literal[""] = Field("", description="Of its reflection, not its outcome.")
    tag: str = ""
    user: str = ""
    release: int | None = None
    problem: int | None = None
    since: str = Field("", description="A date or a time.")
    until: str = Field("", description="A date, which counts whole, or a time.")


class Runs(Schema):
    items: list[RunOut]
    count: int


@router.post(P + "/runs", response=RunReported)
def report_run(request: HttpRequest, slug: str, body: RunIn) -> dict[str, Any]:
    """Store one attempt at a task. Repeating an `id` stores nothing new."""
    playbook, actor = enter(request, slug, "report")
    trace = Trace(
        messages=normalise_messages(body.messages, body.system),
        task=body.task or "",
        id="" if body.id is None else str(body.id),
        tools=normalise_tools(body.tools or []),
        outcome=body.outcome.outcome() if body.outcome and not body.outcome.has_empty_score() else None,
        cited=body.cited,
        context_id=body.context_id or "",
        conversation="" if body.conversation is None else str(body.conversation),
        tags=body.tags or [],
        model=body.model or "",
        started_at=body.started_at,
        usage=read_usage(body.usage),
        user="" if body.user is None else str(body.user),
        agent_version="" if body.agent_version is None else str(body.agent_version),
    )
    warnings = scrub(playbook, list_warnings(trace.messages))
    return {**_present(record.record_run(playbook, trace, actor)[0]), "warnings": warnings}


@router.get(P + "/runs", response=Runs)
def list_runs(request: HttpRequest, slug: str, asked: Query[RunFilters]) -> Any:
    """Newest first, by `started_at`."""
    filters = clean(asked.dict(exclude={"limit", "offset"}))
    return asked.of(filter_runs(enter(request, slug, "read")[0], **filters), _present)


@router.put(P + "/runs/{path:run_id}/outcome", response=RunOut)
def set_outcome(request: HttpRequest, slug: str, run_id: str, body: OutcomeIO) -> dict[str, Any]:
    """A late or corrected outcome. It queues a new reflection."""
    playbook, actor = enter(request, slug, "report")
    return _present(record.set_outcome(record.get_run(playbook, run_id), body.outcome(), actor))


@router.post(P + "/runs/{path:run_id}/retry", response=RunOut)
def retry_run(request: HttpRequest, slug: str, run_id: str) -> dict[str, Any]:
    """Reflect on a failed, skipped or reflected run again."""
    playbook, actor = enter(request, slug, "review")
    run = record.get_run(playbook, run_id)
    record.retry(run, actor)
    return _present(run)


@router.get(P + "/runs/{path:run_id}", response=RunWhole)
def get_run(request: HttpRequest, slug: str, run_id: str) -> dict[str, Any]:
    """Messages come back in OpenAI's shape, whichever they arrived in."""
    run = record.get_run(enter(request, slug, "read")[0], run_id)
    transcript = Transcript.objects.filter(run=run).values("messages", "tools").first()
    reflection = (
        Reflection.objects.filter(run=run).values("diagnosis", "lessons", "model", "condensed").first()
    )
    kept: Any = transcript or {"messages": [], "tools": []}
    return {**_present(run), **kept, "warnings": list_warnings(kept["messages"]), "reflection": reflection}


@router.delete(P + "/runs/{path:run_id}", response=RunOut)
def erase_run(request: HttpRequest, slug: str, run_id: str) -> dict[str, Any]:
    """Erase a run's text, wherever it was copied. Its id, and what it counted for, remain."""
    playbook, actor = enter(request, slug, "manage")
    return _present(erase.erase_run(record.get_run(playbook, run_id), actor))


def _present(run: Run) -> dict[str, Any]:
    return {
        "id": run.public_id,
        "conversation": run.conversation or None,
        "task": run.task,
        "title": run.title,
        "outcome": record.outcome_of(run),
        "status": run.status,
        "error": run.error or None,
        "context_id": str(run.context_id) if run.context_id else None,
        "cited": run.cited,
        "tags": run.tags,
        "release": run.release,
        "model": run.model or None,
        "agent_version": run.agent_version or None,
        "user": run.user or None,
        "usage": {name: getattr(run, name) for name in Run.USAGE},
        "started_at": run.started_at,
        "created_at": run.created_at,
        "erased_at": run.erased_at,
    }
