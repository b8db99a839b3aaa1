"""tau-bench airline: learn from half of the tasks, approve every proposal, and filter the other half."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agents.gate.fields import payloads, training
from agents.gate.fields.models import FieldTraining
from agents.gate.fields.rules import rule_proposals
from agents.gate.fields.text import parser
from playbooks import catalog
from playbooks.actors import OPERATOR
from playbooks.models import Playbook
from playbooks.review import decisions
from playbooks.review.drafts import Draft
from playbooks.runs import ingest
from playbooks.serving import snapshots
from playbooks.traces import Trace
from playbooks.traces.detection import read_traces

FILES = {"tau": "tau-bench_gpt-4o-airline", "tau2": "tau2_toolorchestra_airline"}
# The policy turns on these, though an agent seldom repeats them.
MUST_KEEP = (
    "insurance",
    "created_at",
    "membership",
    "total_baggages",
    "nonfree_baggages",
    "scheduled_departure_time_est",
)


def run(data: Path) -> None:
    print("\n| Runs | Rules | Results | Minified | Compact | With rules | Acted-on kept | Named kept |")
    print("|---" * 8 + "|")
    notes = []
    for slug, name in FILES.items():
        with (data / "traces" / f"{name}.json.gz").open("rb") as file:
            traces = [trace for trace in read_traces(file) if isinstance(trace, Trace)]
        totals: dict[str, Counter[str]] = {"proposed": Counter(), "and by score": Counter()}
        for half in (0, 1):
            playbook = catalog.create_playbook(f"{slug}-{half}", OPERATOR, reflect=False)
            ingest.ingest(playbook, [trace for trace in traces if _task_id(trace) % 2 == half], OPERATOR)
            held_out = [trace for trace in traces if _task_id(trace) % 2 != half]
            learn(playbook)
            totals["proposed"] += _measure(playbook, held_out)
            rules = [(r["tool"], r["paths"]) for r in snapshots.current(playbook).field_rules.values()]
            report = FieldTraining.objects.get(playbook=playbook).report
            notes.append(f"{name}, half {half}: rules {rules}; calibration error {report['error']:.3f}")
            for tool in {m["name"] for trace in traces for m in trace.messages if m["role"] == "tool"}:
                decisions.change_now(
                    playbook, Draft("field_rule", tool=tool, paths=["$"], action="score"), OPERATOR
                )
            totals["and by score"] += _measure(playbook, held_out)
        for label, t in totals.items():
            saved = " | ".join(
                f"{1 - t[form] / t['received']:.1%}" for form in ("minified", "lossless", "text")
            )
            kept = " | ".join(f"{t[f'{what} kept']:,} of {t[what]:,}" for what in ("acted", "named"))
            print(f"| {name} | {label} | {t['payloads']:,} | {saved} | {kept} |", flush=True)
    print("", *notes, sep="\n")


def learn(playbook: Playbook) -> None:
    training.train(playbook)
    rule_proposals.propose_rules(playbook)
    if proposed := list(playbook.deltas.pending().values_list("pk", flat=True)):
        decisions.approve(playbook, proposed, OPERATOR)


def _task_id(trace: Trace) -> int:
    return int(re.search(r"task(\d+)", trace.id)[1])


def _measure(playbook: Playbook, traces: list[Trace]) -> Counter[str]:
    """Over every tool result, JSON or not. What was kept is read back from the text for the model."""
    totals: Counter[str] = Counter()
    for trace in traces:
        passed: set[str] = set()
        for message in reversed(trace.messages):
            for call in message.get("tool_calls", []):
                passed |= {value for _, value in _pairs(json.loads(call["function"]["arguments"]))}
            if message["role"] != "tool":
                continue
            content = message["content"]
            done = payloads.prepare(playbook, message["name"], content, trace.task)
            whole = parser.as_data(content)
            minified = content if whole is None else json.dumps(whole, separators=(",", ":"))
            totals.update(payloads=1, received=len(content), minified=len(minified))
            totals.update(lossless=len(done.lossless), text=len(done.text))
            before, after = set(_pairs(whole)), set(_pairs(parser.from_transcript(done.text)))
            acted = {value for _, value in before} & passed
            named = {pair for pair in before if pair[0] in MUST_KEEP}
            totals.update({"acted": len(acted), "acted kept": len(acted & {value for _, value in after})})
            totals.update({"named": len(named), "named kept": len(named & after)})
    return totals


def _pairs(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _pairs(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from _pairs(item, name)
    elif value is not None:
        yield name, str(value)
