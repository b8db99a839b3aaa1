"""LangSmith runs: one a record as exported, or in the `post` and `patch` batches that its SDK sends."""

from typing import Any

from playbooks.traces.content import as_text, pick
from playbooks.traces.stitching.exchanges import read_tools
from playbooks.traces.stitching.steps import Kind, Step, stitch
from playbooks.traces.trace import Trace, Usage, add_usage, read_time, read_usage, seconds_between

_KINDS: dict[str, Kind] = {"llm": "model", "tool": "tool"}


def recognises(record: dict[str, Any]) -> bool:
    return "run_type" in record or any(isinstance(record.get(name), list) for name in ("post", "patch"))


def split(record: dict[str, Any]) -> list[tuple[str, Any]]:
    runs = [record] if "run_type" in record else [*record.get("post", []), *record.get("patch", [])]
    pieces = []
    for run in runs:
        trace_id = str(pick(run, "trace_id", "id"))
        pieces.append((trace_id, run))
        for child in run.get("child_runs") or []:
            pieces += [(trace_id, below) for _, below in split({"parent_run_id": run.get("id"), **child})]
    return pieces


def read_langsmith(pieces: list[dict[str, Any]]) -> Trace | None:
    runs: dict[str, dict[str, Any]] = {}
    for piece in pieces:
        # A patch may name its run only by the id that ends its dotted order.
        run = runs.setdefault(piece.get("id") or piece["dotted_order"][-36:], {})
        run.update({name: value for name, value in piece.items() if value is not None})
    ordered = sorted(runs.items(), key=lambda pair: str(pick(pair[1], "dotted_order", "start_time")))
    trace = stitch([_step(id_, run) for id_, run in ordered])
    if trace:
        root = ordered[0][1]
        trace.id = as_text(pick(root, "trace_id", "id"))
        trace.tags = [as_text(tag) for tag in root.get("tags") or []]
        _describe(trace, [run for _, run in ordered])
    return trace


def _describe(trace: Trace, runs: list[dict[str, Any]]) -> None:
    def stated(*names: str) -> str:
        return as_text(next(filter(None, (pick(_metadata(run), *names) for run in runs)), None))

    # A run's own `session_id` names its project. A thread is named in the metadata.
    trace.conversation = stated("thread_id", "session_id", "conversation_id")
    trace.user = stated("user_id")
    trace.agent_version = stated("agent_version", "revision_id")
    times = [
        time for run in runs for name in ("start_time", "end_time") if (time := read_time(run.get(name)))
    ]
    trace.started_at = min(times, default=None)
    calls = [run for run in runs if run.get("run_type") == "llm"]
    # An exported run's totals include those of the runs below it.
    wrappers = {call.get("parent_run_id") for call in calls if _usage(call) != Usage()} - {None}
    trace.usage = add_usage(_usage(call) for call in calls if call.get("id") not in wrappers)
    if trace.usage == Usage():
        trace.usage = _usage(runs[0])
    trace.usage.seconds = seconds_between(times)
    given = (pick(pick(call.get("extra"), "invocation_params"), "tools") for call in calls)
    tools = [*(tool for listed in given for tool in read_tools(listed)), *trace.tools]
    trace.tools = list({tool["name"]: tool for tool in tools}.values())


def _usage(run: dict[str, Any]) -> Usage:
    """An export has the totals that LangSmith worked out. What the SDK sends has the provider's."""
    outputs = run.get("outputs")
    given = (
        pick(outputs, "usage_metadata", "usage")
        or pick(_metadata(run), "usage_metadata")
        or pick(pick(outputs, "llm_output"), "token_usage", "usage")
    )
    return read_usage(run if run.get("prompt_tokens") else given)


def _metadata(run: dict[str, Any]) -> Any:
    return pick(run.get("extra"), "metadata")


def _step(id_: str, run: dict[str, Any]) -> Step:
    kind = _KINDS.get(str(run.get("run_type")), "other")
    output = run.get("outputs")
    return Step(
        id_,
        run.get("parent_run_id", ""),
        kind,
        as_text(run.get("name")),
        run.get("inputs"),
        pick(output, "output") or output if kind == "tool" else output,
        error=as_text(run.get("error")),
        model=as_text(pick(_metadata(run), "ls_model_name")),
    )
