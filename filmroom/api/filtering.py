import json
from typing import Any

from django.http import HttpRequest, JsonResponse
from ninja import Field, Query, Router, Schema

from agents.gate.fields import payloads
from filmroom.api.base import P, Source, enter

router = Router(tags=["Agents"])

EXPLAINED_FIELDS = 500


class FilterIn(Source):
    tool: str
    payload: Any = Field(description="The tool's output: any JSON value, or a string that may hold JSON.")
    task: str | None = Field(None, description="By default, the context's.")
    tools: list[Any] | None = Field(None, description="Definitions or names of the tools still callable.")
    context_id: str | None = None
    shadow: bool = Field(False, description="Report what would be dropped, and drop nothing.")


class FieldOut(Schema):
    path: str
    kept: bool
    reason: str
    probability: float | None


class FilterOut(Schema):
    payload: Any = Field(description="The input, less the dropped fields.")
    text: str = Field(description="What to hand the model. It is never longer than the minified input.")
    omitted: list[str] = Field(description="The JSONPaths of the dropped fields.")
    ref: str = Field(description="For `GET payloads/{ref}`, which gives the whole payload.")
    shadow: bool
    would_omit: list[str] = Field(description="What would be dropped, but for `shadow`.")
    tokens_before: int
    tokens: int
    fields: list[FieldOut] = Field(description="Each field that a rule permits dropping, and its fate.")
    scorer: str
    fault: str = Field(description="What went wrong. If the embedding model failed, nothing is dropped.")


class PayloadOut(Schema):
    payload: Any


@router.post(P + "/filter", response=FilterOut)
def filter_payload(request: HttpRequest, slug: str, body: FilterIn) -> JsonResponse:
    """Shorten a tool's output. Hand the model `text`."""
    playbook, _ = enter(request, slug, "report")
    payload = json.loads(request.body)["payload"]  # The parser's copy has had NULs replaced.
    result = payloads.filter_payload(
        playbook,
        body.tool,
        payload,
        body.task or "",
        body.tools,
        body.context_id or "",
        shadow=body.shadow,
        stage=body.stage,
        release=body.release,
    )
    fields = [
        {
            "path": decision.field.path,
            "kept": bool(decision.kept),
            "reason": decision.kept or f"a {decision.field.permit.action} rule permits it",
            "probability": decision.probability and round(decision.probability, 4),
        }
        for decision in result.sifted.decisions[:EXPLAINED_FIELDS]
    ]
    return JsonResponse(
        {
            "payload": result.payload,
            "text": result.text,
            "omitted": result.omitted,
            "ref": result.ref,
            "shadow": result.shadow,
            "would_omit": result.would_omit,
            "tokens_before": payloads.tokens_of(result.received),
            "tokens": payloads.tokens_of(result.text),
            "fields": fields,
            "scorer": result.sifted.scores.scorer,
            "fault": result.sifted.scores.fault,
        }
    )


class Wanted(Schema):
    path: list[str] = Field([], description="The omitted fields that the agent is after, if it can say.")


@router.get(P + "/payloads/{ref}", response=PayloadOut)
def get_payload(request: HttpRequest, slug: str, ref: str, wanted: Query[Wanted]) -> JsonResponse:
    """The whole payload, as it was sent. It is not redacted, so viewers cannot read it.

    Fetching one that lost fields counts as a miss, and `path` says which field was wanted.
    """
    playbook, _ = enter(request, slug, "report")
    return JsonResponse({"payload": payloads.fetch(playbook, ref, wanted.path)})
