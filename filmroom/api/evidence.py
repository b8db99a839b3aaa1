from typing import Any, Literal

from django.http import HttpRequest
from ninja import Query, Router, Schema

from filmroom.api.base import P, Window, enter
from playbooks.insight import history
from playbooks.models import Evidence
from playbooks.review import counters
from playbooks.runs import evidence, record

router = Router(tags=["Evidence"])

Judgement = Literal["helpful", "harmful", "neutral"]


class VerdictIn(Schema):
    verdict: Judgement | None


class EvidenceOut(Schema):
    run: str
    key: str
    served: bool
    cited: bool
    verdict: Judgement | None
    model_verdict: Judgement | None
    reason: str
    overruled_by: str | None


class EvidenceList(Schema):
    items: list[EvidenceOut]
    count: int


@router.get(P + "/entries/{key}/evidence", response=EvidenceList)
def list_evidence(
    request: HttpRequest, slug: str, key: str, window: Query[Window], verdict: Judgement | None = None
) -> dict[str, Any]:
    """The runs that were served or cited an entry, or one merged into it, each once. Newest first."""
    entry = evidence.get_entry(enter(request, slug, "read")[0], key)
    rows = history.with_verdict(counters.with_merged_parts(entry), verdict)
    return window.of(rows, lambda row: _present(row) | {"served": row.was_served, "cited": row.was_cited})


@router.put(P + "/runs/{path:run_id}/verdicts/{key}", response=EvidenceOut)
def overrule(request: HttpRequest, slug: str, run_id: str, key: str, body: VerdictIn) -> dict[str, Any]:
    """Overrule the Reflector on one entry in one run. `null` brings back the Reflector's verdict."""
    playbook, actor = enter(request, slug, "review")
    run, entry = record.get_run(playbook, run_id), evidence.get_entry(playbook, key)
    return _present(evidence.overrule(run, entry, body.verdict or "", actor))


def _present(row: Evidence) -> dict[str, Any]:
    return {
        "run": row.run.public_id,
        "key": row.entry.key,
        "served": row.served,
        "cited": row.cited,
        "verdict": row.verdict or None,
        "model_verdict": row.model_verdict or None,
        "reason": row.reason,
        "overruled_by": row.overruled_by or None,
    }
