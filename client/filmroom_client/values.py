"""What the client hands back, and how it turns the agent's objects into JSON."""

import dataclasses
import json
from collections import deque
from collections.abc import Iterator, Mapping, Set, ValuesView
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import Enum
from typing import Any, Literal

Source = Literal["label", "check", "human", "model"]
Stage = Literal["staging", "production"]


@dataclass(frozen=True)
class Context:
    """One task's share of the playbook. `fallback` says why it is an old or empty one, if it is."""

    text: str = ""
    id: str | None = None
    release: int | None = None
    keys: tuple[str, ...] = ()
    tokens: int = 0
    mode: str = ""
    fallback: str | None = None
    stage: Stage | None = None
    starts: tuple[int, ...] = ()  # Where each entry begins in a text that shows no keys.

    def __str__(self) -> str:
        return self.text

    def anthropic_system(self, prompt: str) -> list[Any]:
        """The `system` argument for Claude: the agent's own prompt, then the playbook.

        A cache breakpoint pays only after text that other tasks repeat. That is always true of the
        prompt, and true of the playbook when it is served whole rather than picked for this task.
        """
        parts = [(prompt, True), (self.text, self.mode == "full")]
        return [
            {"type": "text", "text": text, **({"cache_control": {"type": "ephemeral"}} if repeats else {})}
            for text, repeats in parts
            if text.strip()  # Claude refuses empty blocks.
        ]


@dataclass(frozen=True)
class Filtered:
    """A tool's result after the gate. `text` is what to hand the model."""

    payload: Any
    text: str
    omitted: tuple[str, ...] = ()
    ref: str | None = None
    fallback: str | None = None


@dataclass(frozen=True)
class Receipt:
    """What became of a report. `waiting` and `refused` ones are on disk; a `lost` one could not be."""

    run_id: str
    fate: Literal["sent", "waiting", "refused", "lost"]
    reason: str | None = None


def outcome(
    success: bool | None, source: Source, score: float | None, feedback: str | None, expected: Any
) -> dict[str, Any]:
    return {"success": success, "source": source, "score": score, "feedback": feedback, "expected": expected}


def timestamp(when: Any) -> Any:
    """Python means local time by a time without a zone, and the server would take it for UTC."""
    return when.astimezone(UTC).isoformat() if isinstance(when, datetime) else when


def to_json(value: Any) -> str:
    return json.dumps(value, default=_plain, ensure_ascii=False, separators=(",", ":"))


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else to_json(value)


def encode(value: Any) -> bytes:
    return to_json(value).encode(errors="replace")


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):  # Pydantic, and so the vendors' SDKs.
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "tolist"):  # NumPy's arrays, numbers and booleans.
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set | ValuesView | Iterator | deque):
        return list(value)
    return value.value if isinstance(value, Enum) else str(value)


def heading_note(entry: dict[str, Any]) -> str:
    """A document has its own title, but a rule on its own may mean the opposite without its heading."""
    if entry["kind"] == "document" or entry["section"] in ("", "(no heading)"):
        return ""
    return f"\n(This stands under the heading: {entry['section']})"
