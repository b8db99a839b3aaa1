"""Serving contexts to the sample's conversations, and storing them as runs.

They are stored some days at a time, since recording each by itself would take a minute.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache
from random import Random
from typing import Any

from agents.gate import preloader
from agents.gate.fields import payloads
from agents.gate.fields.models import Filtering
from filmroom.sample import conversations, script
from filmroom.sample.conversations import Conversation
from playbooks.models import Context, Evidence, Playbook, Run, Transcript
from playbooks.problems import signals
from playbooks.runs.rows import build_run
from playbooks.serving import context, stages
from playbooks.serving.context import Prepared
from playbooks.serving.selection import Selection, SelectionRequest
from playbooks.traces import Outcome, Trace
from playbooks.traces.messages import normalise_tools

FILTERED_TOOL = "track_parcel"  # The agent sends only this tool's results through the filter.
CHECKED = 0.9  # The share of conversations whose outcome the shop learns. The screen judges the others.
REFLECTED = 0.3  # The share that gets a diagnosis.


@dataclass(frozen=True)
class Episode:
    conversation: Conversation
    given: Prepared
    run: Run
    transcript: Transcript
    is_reflected: bool


def serve(playbook: Playbook, arrivals: Sequence[tuple[int, datetime]], chance: Random) -> list[Episode]:
    """A conversation for each day of the month and time, with production and its canary as they are now."""
    production, canary = stages.resolve(playbook), stages.running_canary(playbook)
    filtered: dict[str, datetime] = {}

    @cache
    def select(asks: str, release: int) -> tuple[SelectionRequest, Selection]:
        target = replace(production, release=release, canary=canary)
        request = context.make_request(playbook, asks, target=target)
        return request, preloader.choose(request)

    def converse(day: int, at: datetime) -> Episode:
        current = [each for each in script.scenarios() if each.days[0] <= day <= each.days[1]]
        scenario = chance.choices(current, [each.weight for each in current])[0]
        release = canary.release if canary and chance.random() < canary.share else playbook.production
        given = context.prepare(*select(scenario.asks, release), chance)
        given.record.created_at = at

        def read(tool: str, result: Any) -> str:
            if tool != FILTERED_TOOL or isinstance(result, str):
                return conversations.read_whole(tool, result)
            answer = payloads.filter_payload(playbook, tool, result, scenario.asks, release=release)
            filtered[answer.ref] = at
            return answer.text

        return _episode(playbook, conversations.act_out(scenario, given.text, chance, read), given, chance)

    episodes = [converse(day, at) for day, at in arrivals]
    records = list(Filtering.objects.filter(ref__in=filtered))
    for record in records:
        record.created_at = filtered[record.ref]
    Filtering.objects.bulk_update(records, ["created_at"])
    return episodes


def store(episodes: Sequence[Episode]) -> None:
    Context.objects.bulk_create(episode.given.record for episode in episodes)
    Run.objects.bulk_create(episode.run for episode in episodes)
    for episode in episodes:
        episode.transcript.run = episode.run
    Transcript.objects.bulk_create(episode.transcript for episode in episodes)
    Evidence.objects.bulk_create(row for episode in episodes for row in _evidence(episode))
    for episode in episodes:
        if "tool_error" in (episode.run.signals or []):
            signals.record(episode.run, signals.read(episode.transcript.messages))


def _episode(playbook: Playbook, talk: Conversation, given: Prepared, chance: Random) -> Episode:
    record = given.record
    trace = Trace(
        talk.messages,
        id=f"chat-{chance.randbytes(4).hex()}",
        outcome=_outcome(talk, chance),
        cited=list(_verdicts(talk, given)),
        tags=[talk.scenario.tag],
        model=script.MODEL,
        started_at=record.created_at,
        usage=conversations.usage_of(talk.messages, record.tokens, chance),
    )
    run, transcript = build_run(playbook, trace, script.AUTHOR)
    transcript.tools = _tools()  # Set here, or they would be searched for secrets once for each run.
    run.context, run.draw, run.release, run.stage = record, record.draw, record.release, record.stage
    run.canary, run.canary_share = record.canary, record.canary_share
    run.title, run.signals = talk.title, signals.read(talk.messages).names
    run.created_at = run.started_at + timedelta(seconds=run.seconds or 0)
    is_reflected = chance.random() < REFLECTED
    run.status = Run.Status.REFLECTED if is_reflected else Run.Status.SKIPPED
    run.error = "" if is_reflected else "The sample has a diagnosis for only some of its runs."
    return Episode(talk, given, run, transcript, is_reflected)


def _outcome(talk: Conversation, chance: Random) -> Outcome | None:
    if chance.random() >= CHECKED:
        return None
    if talk.mistake:
        return Outcome(False, "check", feedback=talk.mistake.feedback)
    if chance.random() < talk.scenario.unhappy:
        return Outcome(False, "check", feedback=chance.choice(script.read("phrases")["grumbles"]))
    return Outcome(True, "check")


def _verdicts(talk: Conversation, given: Prepared) -> dict[str, str]:
    """The entries that the agent acted on, and whether each helped or led to the mistake."""
    phrases, verdict = talk.scenario.uses, "helpful"
    if mistake := talk.mistake:
        cue = mistake.cue_in(given.text)
        phrases, verdict = [cue] if mistake.chance[cue] > mistake.chance["otherwise"] else [], "harmful"
    return {entry.key: verdict for entry in given.served if any(each in entry.content for each in phrases)}


def _evidence(episode: Episode) -> Iterator[Evidence]:
    given, verdicts = episode.given, _verdicts(episode.conversation, episode.given)
    for entry in [*given.served, *given.withheld]:
        is_served = entry.revision_id in given.record.served
        row = Evidence(
            run=episode.run,
            entry_id=entry.entry_id,
            revision_id=entry.revision_id,
            served=is_served,
            withheld=not is_served,
            withhold_rate=given.record.withhold_rate if context.may_withhold(entry) else 0,
            cited=entry.key in verdicts,
        )
        if episode.is_reflected and is_served:
            row.verdict = row.model_verdict = verdicts.get(entry.key, "neutral")
            row.reason = episode.conversation.account if row.cited else ""
        yield row


@cache
def _tools() -> list[dict[str, Any]]:
    def schema(arguments: list[str]) -> dict[str, Any]:
        kinds = {name: {"type": "integer" if name in ("page", "percent") else "string"} for name in arguments}
        return {"type": "object", "properties": kinds}

    return normalise_tools(
        [
            {"name": name, "description": description, "parameters": schema(arguments)}
            for name, (description, *arguments) in script.read("playbook")["tools"].items()
        ]
    )
