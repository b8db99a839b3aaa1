"""Filtering one tool payload for an agent, and handing the whole back when it asks."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from typing import Any

from django.db import transaction
from django.utils import timezone

from agents.gate import config, scorers
from agents.gate.fields import paths
from agents.gate.fields.drops import Remote, Sifted, sift
from agents.gate.fields.models import Filtering, Payload
from agents.gate.fields.scorer import LocalScorer
from agents.gate.fields.state import rules_for, state_of
from agents.gate.fields.text import compact, notes, parser
from agents.gate.scorers import ScorerFault, Scores
from agents.gate.scorers.jev import Jev
from playbooks.errors import Invalid, NotFound
from playbooks.limits import clean
from playbooks.models import Playbook
from playbooks.privacy import scrub
from playbooks.runs.rows import get_context
from playbooks.serving import stages
from playbooks.serving.context import MAX_TASK_CHARS
from playbooks.serving.stages import NEWEST, Target
from playbooks.text import count_tokens
from playbooks.traces.messages import normalise_tools

log = logging.getLogger(__name__)

# Hourly upkeep deletes what has expired, so a payload is gone within a day even if one round is missed.
PAYLOAD_LIFE = timedelta(hours=22)
RECORD_LIFE = timedelta(days=100)
MAX_TOOL_CHARS = 200
RECORDED_PATHS = 500
REMOTE_CHARS = 20_000  # Each, of the policy and of the tools that Jev reads.

JEV = Jev(
    "An agent working on `task` under `policy`, and able to call `tools`, got a result from `tool`. "
    "Does it need this field of the result, to answer, to decide or to pass to a tool? Field: {candidate}"
)


@dataclass
class Filtered:
    payload: Any  # A string if it came as one.
    text: str
    ref: str
    received: str  # What the model would have read without the filter.
    lossless: str
    sifted: Sifted
    omitted: list[str] = field(default_factory=list)
    shadow: bool = False
    would_omit: list[str] = field(default_factory=list)
    would_read: str = ""


def prepare(
    playbook: Playbook,
    tool: str,
    payload: Any,
    task: str = "",
    tools: Any = None,
    *,
    shadow: bool = False,
    target: Target = NEWEST,
) -> Filtered:
    """Filter a payload, storing nothing."""
    if not 0 < len(tool) <= MAX_TOOL_CHARS:
        raise Invalid(f"tool must be a name of 1 to {MAX_TOOL_CHARS} characters.")
    tools = None if tools is None else normalise_tools(tools)
    is_text, data = isinstance(payload, str), parser.as_data(payload)
    received = payload if is_text else compact.minify(payload)
    # The compact form can be the longer one: 1e9 is written back as 1000000000.0.
    lossless = received if data is None else min(compact.write(data), received, key=len)
    chosen = config.settings_of(playbook)
    result = Filtered(payload, lossless, notes.new_ref(), received, lossless, Sifted(data))
    result.shadow = shadow or chosen.shadow
    rules = rules_for(playbook, tool, target)
    if data is None or all(rule["action"] == "protect" for rule in rules):
        return result

    local = state_of(playbook, target).scorer(tool, clean(task[:MAX_TASK_CHARS]), tools)
    remote = _ask_jev(playbook, local) if chosen.scorer == "jev" else None
    try:
        result.sifted = sifted = sift(data, rules, local, chosen.field_threshold, remote)
    except ScorerFault as fault:  # There is no telling what the task calls for.
        log.warning("The filter kept every field: %r", fault.__cause__)
        result.sifted.scores = Scores([], fault=f"{fault} Every field was kept.")
        return result
    if omitted := sifted.omitted:
        text = notes.add_note(compact.write(sifted.data), lossless, omitted, result.ref)
        if result.shadow:
            result.would_omit, result.would_read = list(map(paths.spell, omitted)), text
        else:
            result.omitted, result.text = list(map(paths.spell, omitted)), text
            result.payload = compact.minify(sifted.data) if is_text else sifted.data
    return result


def filter_payload(
    playbook: Playbook,
    tool: str,
    payload: Any,
    task: str = "",
    tools: Any = None,
    context_id: str = "",
    *,
    shadow: bool = False,
    stage: str | None = None,
    release: int | None = None,
) -> Filtered:
    """Filter a payload, keep the whole for fetching back, and count the saving."""
    if context_id:
        task = task or get_context(playbook, context_id).task
    target = stages.resolve_for_task(playbook, context_id, stage, release)
    result = prepare(playbook, tool, payload, task, tools, shadow=shadow, target=target)
    received, lossless = tokens_of(result.received), tokens_of(result.lossless)
    with transaction.atomic():
        record = Filtering.objects.create(
            playbook=playbook,
            ref=result.ref,
            tool=tool,
            omitted=result.omitted[:RECORDED_PATHS],
            tokens_in=received,
            lossless_tokens=received - lossless,
            dropped_tokens=lossless - tokens_of(result.text) if result.omitted else 0,
            shadow_tokens=lossless - tokens_of(result.would_read) if result.would_omit else 0,
            scorer_cost=result.sifted.scores.cost,
            faulted=bool(result.sifted.scores.fault),
        )
        body = json.dumps(payload, separators=(",", ":"))
        Payload.objects.create(filtering=record, body=body, expires_at=record.created_at + PAYLOAD_LIFE)
    return result


def fetch(playbook: Playbook, ref: str, wanted: Sequence[str] = ()) -> Any:
    """The whole payload. If fields were omitted from it this is a miss, counted once however often."""
    kept = Payload.objects.filter(filtering__playbook=playbook, expires_at__gt=timezone.now())
    found = kept.filter(filtering__ref=clean(ref)).select_related("filtering").first()
    if found is None:
        raise NotFound(f"{playbook.slug} has no payload {ref!r}, or it has expired. Call the tool again.")
    record = found.filtering
    if record.omitted:
        named = [path for path in record.omitted if any(path == w or path.endswith(f".{w}") for w in wanted)]
        record.missed, record.wanted = True, sorted({*record.wanted, *named})
        record.save(update_fields=["missed", "wanted"])
    return json.loads(found.body)


def expire(playbook: Playbook) -> int:
    """Delete the payloads whose time is up, in every playbook, and this one's old records."""
    now = timezone.now()
    deleted, _ = Payload.objects.filter(expires_at__lte=now).delete()
    Filtering.objects.filter(playbook=playbook, created_at__lt=now - RECORD_LIFE).only("pk").delete()
    return deleted


def tokens_of(text: str) -> int:
    return count_tokens(text if text.isascii() else clean(text))


def _ask_jev(playbook: Playbook, local: LocalScorer) -> Remote:
    return partial(scorers.score, JEV, scrub(playbook, remote_state(local)))


def remote_state(local: LocalScorer) -> dict[str, str]:
    tools = [
        f"{tool['name']}({', '.join(_arguments(tool))}): {tool.get('description', '')[:200]}"
        for tool in local.toolbox.tools
    ]
    return {
        "task": local.task[:4000],
        "tool": local.tool,
        "tools": _cut("\n".join(tools)),
        "policy": _cut("\n".join(local.policy.sentences[:2000])),
    }


def _arguments(tool: Any) -> list[str]:
    stated = tool.get("parameters", {}).get("properties")
    return list(stated) if isinstance(stated, dict) else tool.get("arguments", [])


def _cut(text: str) -> str:
    return text.encode()[:REMOTE_CHARS].decode(errors="ignore")
