"""What the agent has before it at a moment: the recorded messages and tools, with a playbook swapped in."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from agents.learning.given_entries import MARK, entries_given, without_entries, wordings_shown
from agents.replays import moments
from agents.replays.models import Moment, Replay
from playbooks.errors import Conflict
from playbooks.models import Op, Transcript
from playbooks.rendering import Served, render
from playbooks.review import proposals
from playbooks.serving import context
from playbooks.serving.selection import whole_or_nearest
from playbooks.serving.stages import Target
from playbooks.traces.messages import Message

RUNS_SEARCHED = 30  # For the definitions and calls of tools that a run does not define.
_JSON_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}


@dataclass(frozen=True)
class Scene:
    history: list[Message]  # Where the run's playbook stood, it has `MARK`.
    recorded: Message
    tools: list[dict[str, Any]]
    inferred_tools: list[str]

    def with_playbook(self, text: str) -> list[Message]:
        """It stands where the run's own stood, or else at the end of the system prompt."""
        history = list(self.history)
        if not any(MARK in message["content"] for message in history):
            if history[0]["role"] != "system":
                history.insert(0, {"role": "system", "content": ""})
            history[0] = {**history[0], "content": f"{history[0]['content']}\n\n{MARK}".lstrip()}
        swapped: list[Message] = []
        for message in history:
            before, mark, after = message["content"].partition(MARK)
            if mark:
                message = {**message, "content": (before + text + after.replace(MARK, "")).strip()}
                text = ""
            if message["content"] or not mark or message["role"] == "tool":  # A call needs its result.
                swapped.append(message)
        return swapped


def scene_of(moment: Moment) -> Scene:
    transcript = moment.transcript
    index = moments.locate(moment)
    history = transcript.messages[:index]
    tools, inferred = _tools_of(transcript)
    given = {*entries_given(transcript.run, history), *wordings_shown(transcript.run, history)}
    return Scene(
        history=without_entries(history, list(given)),
        recorded=moments.step_at(transcript.messages, index),
        tools=tools,
        inferred_tools=inferred,
    )


def playbook_text(replay: Replay, task: str, *, has_change: bool) -> str:
    """It has no keys, because a step that cited one would tell the judge its side.

    A delta is always shown, as are the entries that it replaces, even where the gate might leave them out.
    """
    number = replay.release if has_change and replay.release is not None else replay.base
    request = context.make_request(replay.playbook, task, target=Target(number))
    snapshot, deltas = request.snapshot, list(replay.deltas.light().order_by("pk"))
    if proposals.versions_of(deltas) != replay.versions:
        raise Conflict("The wording changed while it was being replayed.")
    chosen = set(whole_or_nearest(request).chosen)
    targets = {key for delta in deltas for key in delta.targets}
    entries = [each for index, each in enumerate(snapshot.entries) if index in chosen or each.key in targets]
    if has_change:
        ids = {entry.key: entry.entry_id for entry in entries}
        entries = [entry for entry in entries if entry.key not in targets]
        newest = max(snapshot.places, default=0)
        for delta in deltas:
            if delta.op != Op.REMOVE:
                entry_id = ids.get(delta.targets[0], newest + 1) if delta.targets else newest + 1
                wording = (delta.section, delta.kind, delta.summary, delta.content, delta.pinned)
                entries.append(Served(entry_id, 0, "", *wording, tokens=0))
        sections = list(dict.fromkeys([*snapshot.sections, *(entry.section for entry in entries)]))
        entries.sort(key=lambda entry: (not entry.pinned, sections.index(entry.section), entry.entry_id))
    return render(entries, keys=False)


def arguments_of(text: str) -> dict[str, Any]:
    """A call's arguments as an object. Some tools take free text."""
    try:
        value = json.loads(text or "{}")
    except ValueError:
        value = text
    return value if isinstance(value, dict) else {"input": value}


def _tools_of(transcript: Transcript) -> tuple[list[dict[str, Any]], list[str]]:
    """A missing definition is taken from another run, or else inferred. Also returns the inferred names."""
    tools = {tool["name"]: tool for tool in transcript.tools if tool["parameters"]}
    named = {tool["name"]: tool["description"] for tool in transcript.tools}
    calls = _calls_in(transcript.messages)
    wanted = [*named, *(name for name, _ in calls)]
    if named and tools.keys() >= set(wanted):
        return list(tools.values()), []
    run = transcript.run
    others = (
        Transcript.objects.filter(run__playbook=run.playbook_id).exclude(pk=transcript.pk).order_by("-pk")
    )
    known: dict[str, dict[str, Any]] = {}
    for messages, definitions in others.values_list("messages", "tools")[:RUNS_SEARCHED].iterator(5):
        calls += _calls_in(messages)
        known = {tool["name"]: tool for tool in definitions if tool["parameters"]} | known
    if not named:  # The agent could have called more tools than it did.
        wanted += [name for name, _ in calls]
    inferred = sorted(set(wanted) - tools.keys() - known.keys())
    for name in sorted(set(wanted) - tools.keys()):
        seen = [arguments for called, arguments in calls if called == name]
        guess = {"name": name, "description": named.get(name, ""), "parameters": _schema_of(seen)}
        tools[name] = known.get(name, guess)
    return list(tools.values()), inferred


def _calls_in(messages: Sequence[Message]) -> list[tuple[str, dict[str, Any]]]:
    functions = [call["function"] for message in messages for call in message.get("tool_calls", [])]
    return [(function["name"], arguments_of(function["arguments"])) for function in functions]


def _schema_of(values: Sequence[Any]) -> dict[str, Any]:
    """The names and types in these values. It holds no value, since they come from other people's runs."""
    types = {_JSON_TYPES.get(type(value)) for value in values if value is not None}
    if len(types) != 1:
        return {}
    schema: dict[str, Any] = {"type": types.pop()}
    present = [value for value in values if value is not None]
    if schema["type"] == "array":
        schema["items"] = _schema_of([item for value in present for item in value])
    elif schema["type"] == "object":
        names = sorted({name for value in present for name in value})
        schema["properties"] = {name: _schema_of([value.get(name) for value in present]) for name in names}
        schema["required"] = [name for name in names if all(name in value for value in present)]
    return schema
