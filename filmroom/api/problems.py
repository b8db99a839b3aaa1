from datetime import datetime
from typing import Any, Literal

from django.http import HttpRequest
from ninja import Query, Router, Schema

from filmroom.api.base import P, Window, enter
from playbooks.models import Problem
from playbooks.problems import briefs, edits, listing, rates
from playbooks.runs import record

router = Router(tags=["Problems"])

Status = Literal["open", "fixing", "fixed", "returned", "ignored"]
Cause = Literal["agent", "tool", "policy", "user", "grader", "unknown"]


class ProblemOut(Schema):
    id: int
    title: str
    description: str
    cause: Cause
    status: Status
    runs: int
    deltas: list[int]
    version: int
    fixed_at: datetime | None
    measured: bool  # Whether it is fixed, and a canary showed it to be rarer with the fix than without.


class Problems(Schema):
    items: list[ProblemOut]
    count: int


class RateOut(Schema):
    hits: int
    runs: int
    share: float
    interval: tuple[float, float]


class RatesOut(Schema):
    basis: Literal["signal", "screen", "sample"]
    before: RateOut | None
    after: RateOut | None


class ProblemDetail(ProblemOut):
    rates: RatesOut | None
    brief: str
    note: str


class ProblemFilter(Window):
    status: Status | None = None
    cause: Cause | None = None


class ProblemPatch(Schema):
    title: str | None = None
    description: str | None = None
    remedy: str | None = None
    cause: Cause | None = None
    status: Status | None = None
    version: int | None = None


class ProblemMerge(Schema):
    ids: list[int]


class ProblemSplit(Schema):
    runs: list[str]
    title: str


@router.get(P + "/problems", response=Problems)
def list_problems(request: HttpRequest, slug: str, query: Query[ProblemFilter]) -> dict[str, Any]:
    """The most runs first. `GET runs?problem=ID` lists a problem's runs."""
    playbook, _ = enter(request, slug, "read")
    wanted = query.dict(include={"status", "cause"}, exclude_none=True)
    page = query.of(listing.listed(playbook).filter(**wanted), lambda problem: problem)
    fixes = listing.fix_ids([problem.pk for problem in page["items"]])
    return page | {"items": [_summary(problem, fixes[problem.pk]) for problem in page["items"]]}


@router.get(P + "/problems/{int:problem_id}", response=ProblemDetail)
def get_problem(request: HttpRequest, slug: str, problem_id: int) -> dict[str, Any]:
    return _detail(listing.get_problem(enter(request, slug, "read")[0], problem_id))


@router.patch(P + "/problems/{int:problem_id}", response=ProblemDetail)
def change_problem(request: HttpRequest, slug: str, problem_id: int, body: ProblemPatch) -> dict[str, Any]:
    """`status` can be set to `open`, `fixed` or `ignored`. Send the `version` that you read, to be safe."""
    playbook, actor = enter(request, slug, "review")
    changes = body.dict(exclude_none=True, exclude={"version"})
    return _detail(edits.change(playbook, problem_id, changes, actor, body.version))


@router.post(P + "/problems/{int:problem_id}/merge", response=ProblemDetail)
def merge_problems(request: HttpRequest, slug: str, problem_id: int, body: ProblemMerge) -> dict[str, Any]:
    """Merge the problems in `ids` into this one."""
    playbook, actor = enter(request, slug, "review")
    return _detail(edits.merge(playbook, problem_id, body.ids, actor))


@router.post(P + "/problems/{int:problem_id}/split", response=ProblemDetail)
def split_problem(request: HttpRequest, slug: str, problem_id: int, body: ProblemSplit) -> dict[str, Any]:
    """Move some of its runs to a new problem, which is the answer."""
    playbook, actor = enter(request, slug, "review")
    runs = {record.get_run(playbook, public_id) for public_id in body.runs}
    return _detail(edits.split(playbook, problem_id, runs, body.title, actor))


def _summary(problem: Any, deltas: list[int]) -> dict[str, Any]:
    fields = ("id", "title", "description", "cause", "status", "version", "fixed_at")
    measured = problem.status == Problem.Status.FIXED and problem.is_fix_measured
    more = {"runs": problem.run_count, "deltas": deltas, "measured": measured}
    return {name: getattr(problem, name) for name in fields} | more


def _detail(problem: Problem) -> dict[str, Any]:
    measured = rates.measure(problem)
    more = {"rates": measured, "brief": briefs.write_brief(problem, measured), "note": problem.note}
    return _summary(problem, listing.fix_ids([problem.pk])[problem.pk]) | more
