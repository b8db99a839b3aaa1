"""Filters and tags that every template has."""

import json
import re
import secrets
from datetime import datetime
from typing import Any

from django import template
from django.core.paginator import Page
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.http import urlencode
from django.utils.timesince import timesince

from filmroom.web import charts, markup, repeats, versions
from playbooks import text
from playbooks.models import Delta, Entry, Playbook, Revision
from playbooks.review import merges, reversals
from playbooks.text import diffs
from playbooks.text.gists import gist, json_object
from playbooks.traces.messages import looks_like_error

register = template.Library()

TONES = {
    "ok": ("add", "added", "approved", "reflected", "helpful", "helps", "done", "fixed", "sound"),
    "bad": ("remove", "removed", "rejected", "failed", "harmful", "hurts", "returned", "halted", "broken"),
    "warn": ("stale", "rolled back", "field_rule", "open", "not_fixed"),
    "info": ("revise", "revised", "merge", "merged", "reflecting", "running", "fixing"),
}

SPEAKERS = {"system": "Instructions", "user": "User", "assistant": "Agent", "tool": "Tool"}
# "Failed" would be taken for the run's outcome.
REFLECTION_STATES = {"queued": "waiting", "reflecting": "under way", "reflected": "done", "failed": "error"}
PROBLEM_STATES = {"fixing": "fix in review", "returned": "came back"}

register.filter("speaker", lambda role: SPEAKERS.get(role, role))
register.filter("reflection_state", lambda status: REFLECTION_STATES.get(status, status))
register.filter("shorten", text.excerpt)
register.filter("markdown", markup.markdown)
register.filter("plain_text", markup.plain_text)
register.filter("is_formatted", markup.is_formatted)
register.filter("headline", markup.headline)
register.filter("plural", lambda count, noun: text.plural(count or 0, *noun.split(",")))
register.filter("words", lambda name: name.replace("_", " "))
register.filter("without_when", lambda said: re.sub(r"(?i)^when\s+", "", said))
register.filter("problem_status", lambda status: PROBLEM_STATES.get(status, status))
register.filter("as_percent", lambda share: f"{round(share * 100, 1):g}%")
register.filter("as_points", lambda share: f"{share * 100:+.1f}".replace("-", "−"))
register.filter("gist", gist)
register.filter("as_query", urlencode)
register.filter("is_error", looks_like_error)


@register.simple_tag(takes_context=True)
def csrf_token(context: template.Context) -> str:
    """Takes the place of Django's tag, so that no plain form can lack the key that makes it happen once."""
    field = '<input type="hidden" name="{}" value="{}">'
    token = format_html(field, "csrfmiddlewaretoken", context.get("csrf_token", ""))
    return token + format_html(field, repeats.FIELD, secrets.token_urlsafe(16))


@register.simple_tag
def seen(values: dict[str, Any] | None = None, **more: Any) -> str:
    """Names the stored values that a form shows. See `versions`."""
    return format_html('<input type="hidden" name="seen" value="{}">', versions.stamp((values or {}) | more))


@register.simple_tag
def seen_vals(**values: Any) -> str:
    """As `seen`, for the `hx-vals` of a control that is in no form."""
    return json.dumps({"seen": versions.stamp(values)})


@register.filter
def tone(word: str) -> str:
    """The colour class for an op, a status or a verdict."""
    return next((name for name, words in TONES.items() if word in words), "")


@register.filter
def ago(moment: datetime | None) -> str:
    if moment is None:
        return "never"
    is_recent = (timezone.now() - moment).total_seconds() < 60
    said = "just now" if is_recent else f"{timesince(moment, depth=1)} ago"
    return format_html(
        '<time datetime="{}" title="{}">{}</time>', moment.isoformat(), f"{moment:%Y-%m-%d %H:%M} UTC", said
    )


@register.filter
def without_keys(summary: str) -> str:
    """Version 0.1.0 began a release's summary with keys."""
    return re.sub(r"^(Added|Revised|Merged|Removed) [^“:]+: ", r"\1: ", summary)


@register.filter
def num(value: Any) -> str:
    return f"{value:,}" if isinstance(value, int) else str(value)


@register.filter
def stops(page: Page[Any]) -> list[int]:
    """Pages to jump to: the ends, and tenfold steps, so that any of thousands is a few clicks away."""
    last = page.paginator.num_pages
    near = (page.number + step for step in (-100, -10, -1, 0, 1, 10, 100))
    return sorted({1, last, *(number for number in near if 1 <= number <= last)})


@register.filter
def signed(value: int) -> str:
    return f"{value:+,}".replace("-", "−")


@register.filter
def dollars(value: Any) -> str:
    if value is None:
        return "unknown"
    return f"−{charts.dollars(-value)}" if value < 0 else charts.dollars(value)


@register.filter
def pretty_json(value: Any) -> str:
    """Indented if it is JSON, and otherwise as it is."""
    try:
        data = json.loads(value) if isinstance(value, str) else value
        return json.dumps(data, indent=2, ensure_ascii=False) if isinstance(data, dict | list) else str(value)
    except (ValueError, RecursionError):
        return str(value)


@register.filter
def json_fields(content: str) -> list[tuple[str, str]]:
    """The fields of a message that is a JSON object of texts, as some agents' replies are."""
    fields = json_object(content) or {}
    return list(fields.items()) if all(isinstance(each, str) for each in fields.values()) else []


@register.inclusion_tag("parts/diff.html")
def diff(before: str | None, after: str | None, kind: str = "") -> dict[str, Any]:
    pieces = diffs.fold(diffs.compare(before or "", after or ""), around=300)
    return {"pieces": pieces, "kind": kind, "whole": not (before and after)}


@register.inclusion_tag("inbox/row_change.html")
def row_change(before: Revision, after: Delta) -> dict[str, Any]:
    """The first few changes with a few words around each, to fit a row of the queue."""
    pieces = diffs.fold(diffs.compare(before.content, after.content), around=24)
    return {"pieces": pieces[:12], "is_cut": len(pieces) > 12, "before": before, "after": after}


@register.filter
def state(delta: Delta | None) -> str:
    """Its status, or what became of it if it was approved and is no longer live."""
    if delta is None:
        return ""
    ending = reversals.find_endings([delta]).get(delta.pk)
    return ending.state if ending else delta.status


@register.filter
def closeness(cosine: float) -> str:
    """Words for how near two texts are. Opposites can be nearest of all, so none says that they agree."""
    if cosine >= 0.9:
        return "Very similar wording"
    return "Same subject" if cosine >= 0.7 else "Related subject"


@register.inclusion_tag("parts/diff.html")
def dropped(before: str, after: str, kind: str = "") -> dict[str, Any]:
    """`before`, with what `after` lacks struck out."""
    return {"pieces": diffs.missing(before, after), "kind": kind}


@register.inclusion_tag("parts/side_by_side.html")
def side_by_side(one: Delta, other: Delta | Revision, *names: str) -> dict[str, Any]:
    names = names or (merges.name_of(one), merges.name_of(other))
    pieces = diffs.compare(one.content, other.content)
    sides = []
    for wording, own, name in ((one, "del", names[0]), (other, "ins", names[1])):
        marked = [("mark" if kind == own else kind, part) for kind, part in pieces if kind in ("same", own)]
        sides.append({"name": name, "wording": wording, "pieces": marked})
    return {
        "sides": sides,
        "sections_differ": one.section != other.section,
        "summaries_differ": one.summary != other.summary,
    }


@register.filter
def revisions(entries: list[Entry]) -> list[Revision]:
    return [entry.current for entry in entries]


@register.inclusion_tag("parts/losses.html")
def losses(originals: list[Revision | Delta], *merged: str) -> dict[str, Any]:
    """`merged` is the content, and optionally the summary and the section."""
    return {"losses": merges.find_losses(originals, *merged)}


@register.inclusion_tag("parts/live_losses.html")
def live_losses(playbook: Playbook, originals: list[Revision | Delta], *merged: str) -> dict[str, Any]:
    ids = {
        "revisions": " ".join(str(each.pk) for each in originals if isinstance(each, Revision)),
        "parts": " ".join(str(each.pk) for each in originals if isinstance(each, Delta)),
    }
    return {"playbook": playbook, "ids": json.dumps(ids), **losses(originals, *merged)}


@register.simple_tag(takes_context=True)
def card_link(context: template.Context, row: str | Delta) -> str:
    """The attributes of a link to a delta, or to a row of the queue, that keeps the filters."""
    key = row if isinstance(row, str) else f"d{row.pk}"
    query = {**context["filters"].query, "whole" if key.startswith("b") else "delta": key[1:]}
    page, card = (
        reverse(name, args=[context["playbook"].slug], query=query) for name in ("inbox", "inbox_card")
    )
    return format_html(
        'href="{}" hx-get="{}" hx-swap="none" hx-params="none" hx-sync="#queue:replace" data-turn', page, card
    )
