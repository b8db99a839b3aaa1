"""What an experiment should cost, worked out before it starts from the sizes of its tasks and prompts."""

from collections import defaultdict
from decimal import Decimal
from typing import Any

from django.db.models import Avg, Count, Q
from django.db.models.functions import Length

from agents import llm
from agents.experiments import generator
from agents.experiments.models import Arm, Experiment, Mode, Task
from agents.experiments.options import Options
from agents.llm.prices import cost_of
from agents.llm.shapes import Usage

LESSON_TOKENS = 60
FAILING = 0.5  # The share of tasks assumed to need their retries.
TOOL_TURNS = 4


def estimate(experiment: Experiment, kinds: list[str], sample: list[int] | None = None) -> dict[str, Any]:
    """`dollars` is None if a model has no known price. No caching or reuse is assumed, so it errs high."""
    options, playbook, ids = Options(**experiment.options), experiment.playbook, experiment.task_ids
    models = {role: llm.parse_model(spec) for role, spec in experiment.role_models.items()}
    tasks = Task.objects.filter(pk__in=sample or [pk for split in ids.values() for pk in split])
    found = tasks.aggregate(size=Avg(Length("input"), default=0), tools=Count("pk", filter=~Q(tools=[])))
    task_tokens, turns = found["size"] / 3, TOOL_TURNS if found["tools"] else 1
    test = len(sample or ids["test"])
    offline = experiment.mode == Mode.OFFLINE
    taught = len(ids["train"]) * options.epochs if offline else test
    checks = options.epochs + 1 + (taught // options.val_every if options.val_every else 0)
    most = playbook.token_budget
    if entries := generator.entry_limit(playbook, models.get("generator")):
        most = min(most, entries * LESSON_TOKENS)

    calls: dict[str, float] = defaultdict(float)
    read: dict[str, float] = defaultdict(float)
    answers = 0

    def count(role: str, number: float, tokens: float) -> None:
        calls[role] += number
        read[role] += number * tokens

    for kind in kinds:
        learns = experiment.learns and kind not in (Arm.Kind.BASELINE, Arm.Kind.NONE)
        studies = learns and kind != Arm.Kind.EXAMPLES
        size = 0 if kind == Arm.Kind.NONE else playbook.tokens + learns * taught * LESSON_TOKENS / 2
        first = test + (taught + checks * len(ids["val"]) if studies and offline else 0)
        reflects = studies and kind in (Arm.Kind.RESULT, Arm.Kind.PROBLEMS)
        retries = taught * FAILING * (options.rounds or 0) if reflects else 0
        answers += first
        count("generator", (first + retries) * turns, task_tokens + min(size, most))
        count("judge", first + retries, task_tokens)
        if studies:
            count("reflector", (taught + retries) * reflects, task_tokens + min(size, most))
            count("curator", taught, size * (kind == Arm.Kind.REWRITE))
            if kind != Arm.Kind.REWRITE:  # Each failure is assumed to give one delta to check.
                checked = taught * FAILING * options.check_successes
                count("generator", checked * turns, task_tokens + min(size, most))
                count("judge", checked, task_tokens)
            if options.learns_by_problems(kind):  # The Curator's model groups each batch.
                count("curator", taught / (options.batch_size or 1), 0)

    costs = []
    for role, model in models.items():
        assumed = model.profile.assumed_for_tasks[role]
        prompt_tokens = int(assumed.input_tokens + read[role] / max(calls[role], 1))
        each = cost_of(model, Usage(prompt_tokens, assumed.output_tokens))
        costs.append(None if each is None else each * Decimal(calls[role]))
    return {
        "answers": answers,
        "calls": round(sum(calls[role] for role in models)),
        "dollars": None if None in costs else round(float(sum(filter(None, costs))), 4),
    }
