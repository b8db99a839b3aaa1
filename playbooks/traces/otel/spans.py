"""What spans mean, by the GenAI conventions, OpenInference, OpenLLMetry and Google's ADK.

Only attributes decide what a span is: every library names its spans differently.
"""

from collections.abc import Iterable
from typing import Any

from playbooks.errors import Invalid
from playbooks.limits import MAX_NESTING
from playbooks.text.files import unwrap_json
from playbooks.traces.content import as_text, pick
from playbooks.traces.otel.otlp import LogEvent, Span
from playbooks.traces.steps import Kind, Step, stitch
from playbooks.traces.trace import Outcome, Trace, complete, read_outcome, read_score, read_verdict

EVALUATION = "gen_ai.evaluation.result"

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["chat", "generate_content", "text_completion", "completion", "llm"], "model"),
    **dict.fromkeys(["execute_tool", "tool"], "tool"),
}
_KIND = ("openinference.span.kind", "gen_ai.operation.name", "llm.request.type", "traceloop.span.kind")
_INPUT = ("input.value", "traceloop.entity.input")
_OUTPUT = ("output.value", "traceloop.entity.output")
# The start of each attribute's name that anything below reads.
_READ = (
    *(
        "gen_ai.",
        "llm.",
        "openinference.",
        "traceloop.",
        "gcp.vertex.agent.",
        "filmroom.",
        "tool.",
        "tool_call.",
    ),
    *("error.type", *_INPUT, *_OUTPUT),
)


def meaningful(span: Span) -> Span:
    """Without what no run is made from, such as HTTP headers and SQL, so that it need never be stored."""
    attributes = {name: value for name, value in span["attributes"].items() if name.startswith(_READ)}
    events = [event for event in span["events"] if event["name"].startswith("gen_ai.")]
    return {**span, "attributes": attributes, "events": events}


def assemble(spans: Iterable[Span]) -> Trace | None:
    """The run in one trace's spans, given in any order, repeats and all. None if they hold no messages."""
    ordered = sorted(
        {span["span_id"]: span for span in spans}.values(), key=lambda s: (s["start_ns"], s["span_id"])
    )
    try:
        trace = stitch([_step(span) for span in ordered])
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise Invalid(f"The spans' attributes do not follow their convention: {error!r:.200}.") from error
    if trace is None:
        return None
    own = {
        name.removeprefix("filmroom."): value
        for span in reversed(ordered)
        for name, value in span["attributes"].items()
        if name.startswith("filmroom.")
    }
    trace.id = as_text(own.get("run_id")) or ordered[0]["trace_id"]
    trace.task = as_text(own.get("task")) or trace.task
    trace.context_id = as_text(own.get("context_id"))
    if isinstance(cited := unwrap_json(own.get("cited")), list):
        trace.cited = [as_text(key) for key in cited]
    if "outcome.success" in own:
        trace.outcome = read_outcome({name.removeprefix("outcome."): value for name, value in own.items()})
    else:
        trace.outcome = evaluation_outcome(event for span in ordered for event in span["events"])
    return complete(trace)


def evaluation_outcome(events: Iterable[LogEvent]) -> Outcome | None:
    """Success if every evaluation labelled pass or fail passed. A bare score has no known good end."""
    verdicts, notes, scores = [], [], []
    for event in events:
        fields = {
            name.removeprefix("gen_ai.evaluation."): value for name, value in event["attributes"].items()
        }
        label = as_text(fields.get("score.label")).lower()
        if event["name"] == EVALUATION and label in (
            "pass",
            "passed",
            "fail",
            "failed",
            "correct",
            "incorrect",
        ):
            verdicts.append(read_verdict(label))
            scores.append(read_score(fields.get("score.value")))
            notes.append(
                f"{fields.get('name', 'evaluation')}: {label}. {fields.get('explanation', '')}".strip()
            )
    if not verdicts:
        return None
    # The event does not say who judged, so it earns the lowest trust.
    return Outcome(all(verdicts), "model", scores[0] if len(scores) == 1 else None, "\n".join(notes))


def _step(span: Span) -> Step:
    attributes = span["attributes"]
    for event in span["events"]:
        if event["name"].startswith("gen_ai.") and event["name"] != EVALUATION:
            attributes = event["attributes"] | attributes
    label = str(pick(attributes, *_KIND) or "").lower()
    step = Step(span["span_id"], span["parent_id"], _KINDS.get(label, "other"))
    step.error = span["error"] or as_text(attributes.get("error.type"))
    if step.kind == "tool":
        step.name = as_text(
            pick(attributes, "gen_ai.tool.name", "tool.name", "traceloop.entity.name") or span["name"]
        )
        step.call_id = as_text(pick(attributes, "gen_ai.tool.call.id", "tool_call.id", "tool.id"))
        step.input = pick(
            attributes, "gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", *_INPUT
        )
        step.output = pick(attributes, "gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", *_OUTPUT)
        # ADK adds a span that only sums up its parallel calls.
        if step.name == "(merged tools)":
            return Step(step.id, step.parent, "other")
        return step
    request, reply = _request(attributes), _reply(attributes)
    if not label and (request or reply):
        step.kind = "model"
    step.input, step.output = request or pick(attributes, *_INPUT), reply or pick(attributes, *_OUTPUT)
    step.model = as_text(pick(attributes, "gen_ai.response.model", "gen_ai.request.model", "llm.model_name"))
    return step


def _request(attributes: dict[str, Any]) -> Any:
    messages = (
        attributes.get("gen_ai.input.messages")
        or _listed_messages(attributes, "llm.input_messages")
        or _listed_messages(attributes, "gen_ai.prompt")
        or attributes.get("gen_ai.prompt")
    )
    if not messages:
        return unwrap_json(attributes.get("gcp.vertex.agent.llm_request"))
    tools = (
        attributes.get("gen_ai.tool.definitions")
        or [pick(pick(tool, "tool"), "json_schema") for tool in _listed(attributes, "llm.tools")]
        or _listed(attributes, "llm.request.functions")
    )
    return {"messages": messages, "system": attributes.get("gen_ai.system_instructions"), "tools": tools}


def _reply(attributes: dict[str, Any]) -> Any:
    return (
        attributes.get("gen_ai.output.messages")
        or _listed_messages(attributes, "llm.output_messages", "assistant")
        or _listed_messages(attributes, "gen_ai.completion", "assistant")
        or unwrap_json(pick(attributes, "gen_ai.completion", "gcp.vertex.agent.llm_response"))
    )


def _listed_messages(attributes: dict[str, Any], prefix: str, role: str = "user") -> list[Any]:
    messages = []
    for item in _listed(attributes, prefix):
        message = {"role": role, **item.get("message", item)}
        if parts := message.get("contents"):
            message["content"] = [part.get("message_content", part) for part in parts]
        elif _are_blocks(blocks := unwrap_json(message.get("content"))):
            message["content"] = blocks
        message["tool_calls"] = [call.get("tool_call", call) for call in message.get("tool_calls", [])]
        messages.append(message)
    return messages


def _are_blocks(value: Any) -> bool:
    """OpenLLMetry writes a list of content blocks as a JSON string."""
    kinds = ("text", "tool_use", "tool_result", "image", "image_url", "thinking")
    return bool(value) and isinstance(value, list) and all(pick(block, "type") in kinds for block in value)


def _listed(attributes: dict[str, Any], prefix: str) -> list[Any]:
    """The list that was flattened into attributes such as `prefix.0.message.role`."""
    tree: dict[str, Any] = {}
    for name in sorted(name for name in attributes if name.startswith(f"{prefix}.")):
        *path, leaf = name.removeprefix(f"{prefix}.").split(".", MAX_NESTING)
        if path and path[0].isdecimal():
            branch = tree
            for part in path:
                if not isinstance(branch.get(part), dict):
                    branch[part] = {}
                branch = branch[part]
            branch[leaf] = attributes[name]
    return _with_lists(tree) or []


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if node and all(map(str.isdecimal, node)):
        return [_with_lists(node[index]) for index in sorted(node, key=int)]
    return {name: _with_lists(value) for name, value in node.items()}
