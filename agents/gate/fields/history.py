"""What stored runs show: the payloads that each tool returned, and which values the agent went on to use."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from agents.gate.fields import paths
from agents.gate.fields.protections import reports_failure
from agents.gate.fields.text import parser, words
from agents.gate.fields.text.notes import REF_IN_NOTE
from playbooks.models import Playbook, Transcript
from playbooks.text import terms

LARGEST_CHARS = 500_000  # One larger payload would take most of the time, and teach no more.
SEARCHED_RUNS = 2000
DISTINCT_CHARS = 3  # A shorter value, such as 1, matches an argument by chance.

_TOKEN = re.compile(r"[\w@.-]*\w")


@dataclass(frozen=True)
class Result:
    tool: str
    data: Any
    line: int  # Its index among the run's messages.


def plain(value: Any) -> str:
    """Equal for 10, 10.0 and "10", since an agent may pass any of them on."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).strip().casefold()


class PastRun:
    def __init__(self, transcript: Transcript) -> None:
        self.run, self.schemas = transcript.run, transcript.tools
        self.prompts = [m["content"] for m in transcript.messages if m["role"] == "system"]
        self.results: list[Result] = []
        self.calls: dict[str, set[str]] = {}  # Each tool called, with the names of its arguments.
        # The last line on which each was seen.
        self._passed: dict[str, dict[str, int]] = {}  # By value, then by argument name.
        self._embedded: dict[str, int] = {}
        self._said: dict[str, int] = {}
        self._read(transcript.messages)

    def acted_on(self, result: Result, name: str, leaf: Any) -> bool:
        """Whether a later tool call took this value as an argument, or inside one."""
        for value in paths.scalars(leaf):
            if value is None or value == "":
                continue
            text = plain(value)
            distinct = len(text) >= DISTINCT_CHARS and not isinstance(value, bool)
            for argument, line in self._passed.get(text, {}).items():
                if line > result.line and (distinct or words.stems(argument) & words.stems(name)):
                    return True
            if distinct and self._embedded.get(text, -1) > result.line:
                return True
        return False

    def repeated(self, result: Result, leaf: Any) -> bool:
        """Whether the agent later wrote this value's words, or most of a long text's."""
        for value in paths.scalars(leaf):
            if value is None or isinstance(value, bool) or len(text := plain(value)) < 2:
                continue
            found = terms(text[:400])
            said = sum(self._said.get(term, -1) > result.line for term in found)
            if found and said >= len(found) * (0.6 if text.count(" ") > 4 else 1):
                return True
        return False

    def _read(self, messages: list[dict[str, Any]]) -> None:
        noted: dict[str, str] = {}  # The tool behind each ref that a note gave.
        fetches: dict[str, str] = {}
        for line, message in enumerate(messages):
            content = message["content"]
            if message["role"] == "assistant":
                self._said.update(dict.fromkeys(terms(content), line))
                for call in message.get("tool_calls", []):
                    values = self._read_call(call["function"], line)
                    fetches[call["id"]] = next((noted[value] for value in values if value in noted), "")
            elif message["role"] == "tool" and len(content) <= LARGEST_CHARS:
                # A payload that was fetched back belongs to the tool that first returned it.
                tool = fetches.get(message.get("tool_call_id", "")) or message.get("name", "")
                if ref := REF_IN_NOTE.search(content[-200:]):
                    noted[ref[1]] = tool
                data = parser.from_transcript(content)
                if data and not message.get("is_error") and not reports_failure(data):
                    self.results.append(Result(tool, data, line))

    def _read_call(self, function: dict[str, str], line: int) -> list[str]:
        names = self.calls.setdefault(function["name"], set())
        arguments = parser.as_data(function["arguments"]) or function["arguments"]
        values = []
        # The keys of a call's arguments are always names, however alike their values are.
        given = arguments.items() if isinstance(arguments, dict) else [("", arguments)]
        for pattern, leaf in (found for name, value in given for found in _leaves_under(name, value)):
            names.update(key for key in pattern if key)
            for text in map(plain, paths.scalars(leaf)):
                values.append(text)
                self._passed.setdefault(text, {})[paths.name_of(pattern)] = line
                self._said.update(dict.fromkeys(terms(text), line))
                tokens = (token for token in _TOKEN.findall(text) if any(map(str.isdigit, token)))
                self._embedded.update(dict.fromkeys(tokens, line))
        return values


def _leaves_under(name: str, value: Any) -> list[tuple[paths.Pattern, Any]]:
    if paths.members(value) is None:
        return [((name,), value)]
    return [(pattern, leaf) for pattern, leaf, _ in paths.leaves(value, (name,))]


def past_runs(playbook: Playbook, limit: int, tool: str | None = None) -> Iterator[PastRun]:
    """The newest stored runs, reflected on or not; with `tool`, those that called it."""
    newest = playbook.runs.order_by("-pk").values("pk")[:SEARCHED_RUNS]
    rows = Transcript.objects.filter(run__in=newest).select_related("run").defer("search").order_by("-run_id")
    if tool is not None:
        rows = rows.filter(messages__contains=[{"role": "tool", "name": tool}])
    return map(PastRun, rows[:limit].iterator(chunk_size=20))
