"""What each run says about each entry. There is one row for the pair, so nothing counts twice."""

import re
from collections.abc import Iterable, Mapping

from django.db import transaction

from playbooks import audit
from playbooks.actors import Actor
from playbooks.errors import Invalid, NotFound
from playbooks.limits import clean
from playbooks.models import Context, Entry, Evidence, Kind, Playbook, Revision, Run, Verdict
from playbooks.review import counters
from playbooks.traces.messages import Message

_GIVEN = ("revision_id", "served", "withheld", "withhold_rate", "cited")
BRACKETED = re.compile(r"\[([^\[\]\n]{1,400})\]")
_BARE_KEY = re.compile(r"(?<![\w-])[\w-]{1,100}-\d{1,12}(?![\w-])", re.ASCII)


def get_entry(playbook: Playbook, key: str) -> Entry:
    """This finds removed entries too, because their evidence is kept."""
    entry = playbook.entries.worded().filter(key=clean(key)).first()
    if entry is None:
        raise NotFound(f"{playbook.slug} has no entry {key!r}.")
    return entry


def possible_keys(text: str) -> set[str]:
    """The words that look like keys, or stand in square brackets."""
    bracketed = (word for inside in BRACKETED.findall(text) for word in re.split(r"[\s,;]+", inside))
    return {*_BARE_KEY.findall(text), *bracketed}


def find_citations(playbook: Playbook, messages: Iterable[Message]) -> list[str]:
    """Keys in the agent's own words. Those in prompts and tool results are not citations."""
    mentioned: set[str] = set()
    for message in messages:
        if message["role"] == "assistant":
            calls = (call["function"]["arguments"] for call in message.get("tool_calls", []))
            mentioned |= possible_keys("\n".join([message["content"], message.get("reasoning", ""), *calls]))
    if not mentioned:
        return []
    return list(playbook.entries.filter(key__in=mentioned).order_by("pk").values_list("key", flat=True))


def open_for(run: Run) -> None:
    """Write a new run's rows, inside the transaction that stores it."""
    rows = _rows_for(run, run.context, run.cited)
    if rows:
        Evidence.objects.bulk_create(rows.values(), batch_size=5000)
        run.playbook.lock()
        counters.adjust(run.playbook, [], counters.marks(rows.values()))


def add(run: Run, context: Context | None, cited: list[str] | None) -> None:
    """Add what one more turn was given and cited. The caller holds the playbook's lock."""
    rows = _rows_for(run, context, cited)
    held = {row.entry_id: row for row in run.evidence.all()} if rows else {}
    counted, changed = counters.marks(held.values()), []
    for entry_id, new in rows.items():
        if row := held.get(entry_id):
            before = _state(row)
            _combine(row, new, is_same_draw=context is None or context.draw == run.draw)
            if _state(row) != before:
                changed.append(row)
    added = [row for pk, row in rows.items() if pk not in held]
    Evidence.objects.bulk_create(added, batch_size=5000)
    Evidence.objects.bulk_create(
        changed, update_conflicts=True, unique_fields=["id"], update_fields=_GIVEN, batch_size=5000
    )
    counters.adjust(run.playbook, counted, counters.marks([*held.values(), *added]))


@transaction.atomic
def record_verdicts(run: Run, verdicts: Mapping[str, tuple[str, str]]) -> None:
    """Replace the Reflector's (verdict, reason) for each key. A person's overruling stands."""
    run.playbook.lock()
    rows = list(run.evidence.select_related("entry"))
    before = counters.marks(rows)
    changed = []
    for row in rows:
        verdict, reason = verdicts.get(row.entry.key, ("", ""))
        if (verdict, reason) != (row.model_verdict, row.reason):
            row.model_verdict, row.reason = verdict, reason
            row.verdict = row.verdict if row.overruled_by else verdict
            changed.append(row)
    Evidence.objects.bulk_update(changed, ["verdict", "model_verdict", "reason"], batch_size=500)
    counters.adjust(run.playbook, before, counters.marks(rows))


@transaction.atomic
def overrule(run: Run, entry: Entry, verdict: str, actor: Actor) -> Evidence:
    """Set a person's verdict. An empty one brings back the Reflector's."""
    actor.require("review")
    if verdict and verdict not in Verdict.values:
        raise Invalid(f"A verdict is one of {', '.join(Verdict.values)}, not {verdict!r}.")
    run.playbook.lock()
    row = run.evidence.filter(entry=entry).exclude(served=False, cited=False).first()
    if row is None:
        raise NotFound(f"Run {run} was not given {entry} and did not cite it.")
    others = list(run.evidence.exclude(pk=row.pk))
    before = counters.marks([row, *others])
    row.verdict, row.overruled_by = verdict or row.model_verdict, actor.name if verdict else ""
    row.save()
    counters.adjust(run.playbook, before, counters.marks([row, *others]))
    audit.record(
        run.playbook, actor, "overrule", f"Judged {entry} {verdict or 'as the Reflector did'} in run {run}"
    )
    return row


def _rows_for(run: Run, context: Context | None, cited: list[str] | None) -> dict[int, Evidence]:
    rows: dict[int, Evidence] = {}
    if context:
        withheld = set(context.withheld)
        given = Revision.objects.filter(pk__in=[*context.served, *withheld])
        for pk, entry_id, pinned, kind in given.values_list("pk", "entry_id", "pinned", "kind"):
            rows[entry_id] = Evidence(
                run=run,
                entry_id=entry_id,
                revision_id=pk,
                served=pk not in withheld,
                withheld=pk in withheld,
                withhold_rate=0 if pinned or kind == Kind.DOCUMENT else context.withhold_rate,
            )
    entries = run.playbook.entries.filter(key__in=cited or [], is_field_rule=False)
    for entry_id, live in entries.values_list("pk", "revision_id"):
        rows.setdefault(entry_id, Evidence(run=run, entry_id=entry_id, revision_id=live)).cited = True
    return rows


def _combine(row: Evidence, new: Evidence, *, is_same_draw: bool) -> None:
    """An entry was served if any turn had it. It measures an effect only if one draw decided them all."""
    row.cited |= new.cited
    if not (new.served or new.withheld):
        return
    if not (row.served or row.withheld):
        row.revision_id, row.withhold_rate = new.revision_id, new.withhold_rate
    elif not is_same_draw or new.withhold_rate != row.withhold_rate:
        row.withhold_rate = 0
    row.served |= new.served
    row.withheld = not row.served


def _state(row: Evidence) -> list[object]:
    return [getattr(row, name) for name in _GIVEN]
