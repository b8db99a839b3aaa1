"""Recorded responses of real services: the compact form on all, and learned rules where there are enough."""

import json
from pathlib import Path
from typing import Any

from agents.gate.fields import payloads
from agents.gate.fields.text import compact
from benchmarks.filtering.airline import learn
from playbooks import catalog
from playbooks.actors import OPERATOR
from playbooks.models import Playbook
from playbooks.runs import record
from playbooks.traces import Trace
from playbooks.traces.messages import normalise_messages

TOOL = "list_issues"
TASK = "Which issues are still open, and who wrote them?"


def run(data: Path) -> None:
    print("\n| Payloads | Characters | Minified | Compact |\n|---|---|---|---|")
    for file in sorted((data / "payloads").glob("*.json")):
        found = _responses(file)
        size = sum(len(json.dumps(payload)) for payload in found)
        saved = [
            1 - sum(len(write(each)) for each in found) / size for write in (compact.minify, compact.write)
        ]
        print(f"| {file.stem} | {size:,} | {saved[0]:.1%} | {saved[1]:.1%} |")
    playbook, held_out = issue_tracker(data, "services")
    done = [payloads.prepare(playbook, TOOL, json.dumps(page), TASK) for page in held_out]
    saved = 1 - sum(len(each.text) for each in done) / sum(len(each.received) for each in done)
    print(f"\nGitHub issues, rules learned from 3 pages, on the other {len(done)}: {saved:.1%} saved.")


def issue_tracker(data: Path, slug: str) -> tuple[Playbook, list[Any]]:
    """A playbook whose rules were learned from three pages of issues, and the remaining pages."""
    pages = _responses(data / "payloads" / "github_paginate-issues.json")
    playbook = catalog.create_playbook(slug, OPERATOR, reflect=False)
    for number, page in enumerate(pages[:3], 1):
        call = {"id": "c", "function": {"name": TOOL, "arguments": json.dumps({"page": number})}}
        messages = [
            {"role": "user", "content": f"Summarise page {number} of the backlog."},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c", "content": json.dumps(page)},
            {"role": "assistant", "content": "; ".join(f"{i['title']} is {i['state']}" for i in page)},
        ]
        record.record_run(playbook, Trace(normalise_messages(messages)), OPERATOR)
    learn(playbook)
    return playbook, pages[3:]


def _responses(file: Path) -> list[Any]:
    stored = json.loads(file.read_bytes())
    if isinstance(stored, list):
        return [exchange["response"] for exchange in stored]
    return list(stored["resources"].values()) if "resources" in stored else [stored]
