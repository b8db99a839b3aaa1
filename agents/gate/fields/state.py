"""A playbook's knowledge, rules and policy, held in memory so that filtering a payload reads little."""

import json
import threading
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from cachetools import LRUCache

from agents.gate.fields import history
from agents.gate.fields.knowledge import Knowledge, Learner
from agents.gate.fields.models import FieldTraining
from agents.gate.fields.permits import Rule
from agents.gate.fields.scorer import LocalScorer, Toolbox
from agents.gate.fields.text.words import Prose
from playbooks.models import Playbook
from playbooks.serving import snapshots, stages
from playbooks.serving.stages import NEWEST, Target

KEPT = 16  # Releases, in each process.
RUNS_BEFORE_TRAINING = 20  # Until upkeep has run, these newest runs are read on the spot.

_recent: LRUCache[tuple[object, ...], tuple[object, "FilterState"]] = LRUCache(KEPT)
_lock = threading.Lock()


class FilterState:
    def __init__(self, known: Knowledge, snapshot: snapshots.Snapshot) -> None:
        self.known = known
        # The whole playbook, not only the entries served: the agent can fetch any other later.
        self.policy = Prose([*known.prompt, *(f"{e.summary}\n{e.content}" for e in snapshot.entries)])
        self._toolbox = lru_cache(maxsize=256)(self._build_toolbox)

    def scorer(self, tool: str, task: str, tools: Sequence[Mapping[str, Any]] | None = None) -> LocalScorer:
        """Without `tools`, those of past runs apply."""
        toolbox = self._toolbox(tool, None if tools is None else json.dumps(tools))
        return LocalScorer(self.known, self.policy, toolbox, tool, task)

    def _build_toolbox(self, tool: str, given: str | None) -> Toolbox:
        if given is None:
            return Toolbox(list(self.known.tools.values()), tool)
        # A tool that is only named takes its schema from past runs.
        stated = [{name: value for name, value in each.items() if value} for each in json.loads(given)]
        return Toolbox(
            [e if "parameters" in e else self.known.tools.get(e["name"], {}) | e for e in stated], tool
        )


def rules_for(playbook: Playbook, tool: str, target: Target = NEWEST) -> list[Rule]:
    rules = stages.snapshot_of(playbook, target).field_rules
    return [rule for rule in rules.values() if rule["tool"] == tool]


def state_of(playbook: Playbook, target: Target = NEWEST) -> FilterState:
    """An experiment's copy has no runs of its own, so it uses what its parent learned."""
    owner = playbook.parent or playbook
    trainings = FieldTraining.objects.filter(playbook=owner)
    training = trainings.values_list("pk", flat=True).first()
    newest = None if training else owner.runs.order_by("-pk").values_list("pk", flat=True).first()
    key = playbook.pk, playbook.cache_id, target.release
    version = training, newest, playbook.release if target.release is None else None
    with _lock:
        cached = _recent.get(key)
    if cached is None or cached[0] != version:
        if stored := trainings.values_list("learned", flat=True).first():
            known = Knowledge.load(stored)
        else:
            known = Learner(history.past_runs(owner, RUNS_BEFORE_TRAINING)).knowledge()
        cached = version, FilterState(known, stages.snapshot_of(playbook, target))
        with _lock:
            _recent[key] = cached
    return cached[1]
