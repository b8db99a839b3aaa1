"""LangSmith runs: one a record as exported, or in the `post` and `patch` batches that its SDK sends."""

from typing import Any

from playbooks.traces.content import as_text, pick
from playbooks.traces.steps import Kind, Step, stitch
from playbooks.traces.trace import Trace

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
    return trace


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
        model=as_text(pick(pick(run.get("extra"), "metadata"), "ls_model_name")),
    )
