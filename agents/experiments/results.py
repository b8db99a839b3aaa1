"""What an experiment found: accuracies, paired differences, curves and costs."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from django.db.models import Count, F, Func, Q, Sum, TextField, Value

from agents.experiments.models import Arm, Attempt, Check, Experiment, Mode
from agents.models import ModelCall
from playbooks.insight.statistics import Z, wilson
from playbooks.text.tables import write_csv

CSV_FIELDS = (
    *("phase", "step", "round", "task_id", "task__input", "task__target", "answer", "success", "score"),
    *("source", "context_tokens", "input_tokens", "output_tokens", "cost", "reused"),
    *("error", "learning_error"),
)


@dataclass(frozen=True)
class Paired:
    """Two arms on the same tasks. Only tasks on which they differ say which is better."""

    fixed: int
    broken: int
    unchanged: int

    def as_dict(self) -> dict[str, Any]:
        count = self.fixed + self.broken + self.unchanged
        # Agresti and Min (2005): half a task in each cell keeps the interval honest on small sets.
        gained, lost, padded = self.fixed + 0.5, self.broken + 0.5, count + 2
        centre = (gained - lost) / padded
        half = Z * math.sqrt(gained + lost - (gained - lost) ** 2 / padded) / padded
        low, high = max(-1.0, centre - half), min(1.0, centre + half)
        # The interval alone would call three tasks out of three decisive. McNemar's exact test does not.
        differing = self.fixed + self.broken
        tail = sum(math.comb(differing, k) for k in range(min(self.fixed, self.broken) + 1)) / 2**differing
        verdict = "unclear"
        if tail <= 0.025:
            verdict = "better" if self.fixed > self.broken else "worse"
        return {
            **vars(self),
            "gain": (self.fixed - self.broken) / count,
            "low": low,
            "high": high,
            "verdict": verdict,
        }


def change_between(before: bool, after: bool) -> str:
    if before == after:
        return "unchanged"
    return "fixed" if after else "broken"


def feedback_kind(experiment: Experiment) -> str:
    """What learning was told."""
    judged = "judge" in experiment.role_models
    if not experiment.learns:
        return "no learning"
    # A warm-up may have had labels that this experiment has not.
    warmed = ", after a warm-up" if experiment.options["warm_from"] else ""
    if experiment.options["labels"]:
        return ("a judge with labels" if judged else "labels") + warmed
    return ("a judge without labels" if judged else "no labels") + warmed


def progress_of(experiment: Experiment) -> dict[str, int]:
    done = Attempt.objects.filter(arm__experiment=experiment, round=0).count()
    is_over = experiment.status == Experiment.Status.DONE
    return {"done": done, "total": done if is_over else max(done + 1, experiment.estimate["answers"])}


def summarise(experiment: Experiment) -> dict[str, Any]:
    """Unfinished arms are scored on the test tasks answered so far; `complete` says which are whole."""
    fields = ("arm_id", "task_id", "phase", "step", "round", "success", "score", "source", "error", "reused")
    more = ("context_tokens", "input_tokens", "output_tokens", "cost", "learned", "learning_error")
    rows: dict[int, list[Any]] = defaultdict(list)
    attempts = Attempt.objects.filter(arm__experiment=experiment, round=0).order_by("step", "pk")
    for row in attempts.values_list(*fields, *more, "entries_after", "tokens_after", named=True):
        rows[row.arm_id].append(row)
    spending = _spending(experiment)
    arms = list(experiment.arms.all())
    baseline = {row.task_id: row.success for row in rows[arms[0].pk]}
    described = {arm.kind: _arm(experiment, arm, rows[arm.pk], baseline, spending[arm.kind]) for arm in arms}
    calls = [call for found in spending.values() for call in found]
    return {
        "id": experiment.pk,
        "playbook": experiment.playbook.slug,
        "tasks": experiment.task_set and experiment.task_set.name,
        "mode": experiment.mode,
        "feedback": feedback_kind(experiment),
        "status": experiment.status,
        "error": experiment.error,
        "progress": progress_of(experiment),
        "models": experiment.role_models,
        "options": experiment.options,
        "estimate": experiment.estimate,
        "spent": _total(calls),
        "baseline": described["baseline"],
        "result": described["result"],
        "arms": list(described.values()),
    }


def _arm(
    experiment: Experiment, arm: Arm, rows: list[Any], baseline: dict[int, bool], calls: list[Any]
) -> Any:
    test = [row for row in rows if row.phase == "test"]
    right = sum(row.success for row in test)
    changes = [change_between(baseline[r.task_id], r.success) for r in test if r.task_id in baseline]
    paired = Paired(*(changes.count(name) for name in ("fixed", "broken", "unchanged")))
    taught = [row for row in rows if row.learned]
    low, high = wilson(right, len(test)) if test else (None, None)
    teaching = [call for call in calls if call["purpose"] in ("train", "learn")]
    if experiment.mode == Mode.ONLINE and taught:
        learning_calls = sum(call["calls"] for call in calls)
    else:
        learning_calls = sum(call["calls"] for call in teaching)
    return {
        "kind": arm.kind,
        "title": arm.title,
        "mode": experiment.mode,
        "feedback": feedback_kind(experiment) if arm.kind not in ("baseline", "none") else "no learning",
        "graded_by": "model" if any(row.source == "model" for row in test) else "label",
        "complete": len(test) == len(experiment.task_ids.get("test", [None])),
        "count": len(test),
        "right": right,
        "accuracy": right / len(test) if test else None,
        "low": low,
        "high": high,
        "score": _mean(test, "score"),
        "versus_baseline": paired.as_dict() if changes and arm.kind != Arm.Kind.BASELINE else None,
        "unanswered": sum(bool(row.error) for row in rows),
        "learning_errors": sum(bool(row.learning_error) for row in rows),
        "reused": sum(row.reused for row in test),
        "entries": arm.entries,
        "tokens": arm.tokens,
        "kept_step": arm.kept_step,
        "check": check_of(arm) if taught and experiment.options.get("check_successes") else None,
        "learning": {
            **_total([call for call in calls if call["purpose"] != "test"]),
            "calls_per_task": learning_calls / len(taught) if taught else None,
        },
        "per_request": {
            name: _mean(test, name) for name in ("context_tokens", "input_tokens", "output_tokens", "cost")
        },
        "curve": [
            {"step": r.step, "success": r.success, "entries": r.entries_after, "tokens": r.tokens_after}
            for r in taught
        ],
        "val": _val(experiment, rows),
    }


def check_of(arm: Arm) -> dict[str, Any]:
    """How many deltas were tried on earlier successes, and each that was dropped, with what it broke."""
    broken = arm.checks.filter(result=Check.Result.BROKEN).select_related("delta").order_by("delta", "task")
    tried = Counter(arm.checks.values_list("delta", flat=True))
    dropped: dict[int, dict[str, Any]] = {}
    for check in broken:
        delta = check.delta
        wording = {"op": delta.op, "targets": delta.targets, "content": delta.content}
        found = dropped.setdefault(delta.pk, {**wording, "tried": tried[delta.pk], "broken": []})
        found["broken"].append({"task": check.task_id, "without": check.answer_without, "with": check.answer})
    return {"deltas": len(tried), "dropped": list(dropped.values())}


def _mean(rows: list[Any], name: str) -> float | None:
    values = [value for row in rows if (value := getattr(row, name)) is not None]
    return fmean(values) if values else None


def _val(experiment: Experiment, rows: list[Any]) -> list[dict[str, Any]]:
    steps = defaultdict(list)
    for row in rows:
        if row.phase == "val":
            steps[row.step].append(row)
    whole = {step: found for step, found in steps.items() if len(found) == len(experiment.task_ids["val"])}
    return [{"step": step, "accuracy": _mean(found, "success")} for step, found in whole.items()]


def _spending(experiment: Experiment) -> dict[str, list[Any]]:
    def part(number: int) -> Func:
        return Func(F("step"), Value("/"), Value(number), function="split_part", output_field=TextField())

    groups = ModelCall.objects.filter(label=experiment.label).values(kind=part(1), purpose=part(2))
    by_arm = defaultdict(list)
    for group in groups.annotate(
        calls=Count("pk"),
        read=Sum("input_tokens"),
        written=Sum("output_tokens"),
        dollars=Sum("cost", default=0),
        unpriced=Count("pk", filter=Q(cost=None, seconds__isnull=False)),
        time=Sum("seconds", default=0),
    ):
        by_arm[group["kind"]].append(group)
    return by_arm


def _total(groups: list[Any]) -> dict[str, Any]:
    def added(name: str) -> Any:
        return sum(group[name] for group in groups)

    return {
        "calls": added("calls"),
        "input_tokens": added("read"),
        "output_tokens": added("written"),
        "cost": None if added("unpriced") else float(added("dollars")),
        "model_seconds": round(added("time"), 1),
    }


def compared(experiment: Experiment, kind: str = "result") -> list[dict[str, Any]]:
    """Each test task that an arm and the baseline have both answered: broken first, then fixed."""
    attempts = Attempt.objects.filter(arm__experiment=experiment, phase="test", round=0)
    before = dict(attempts.filter(arm__kind="baseline").values_list("task_id", "success"))
    after = attempts.filter(arm__kind=kind).order_by("task_id").values_list("task_id", "success")
    unrelated = experiment.task_ids.get("unrelated", [])
    pairs = [
        {
            "task": pk,
            "change": change_between(before[pk], success),
            "success": success,
            "unrelated": pk in unrelated,
        }
        for pk, success in after
        if pk in before
    ]
    return sorted(pairs, key=lambda pair: pair["change"])


def as_csv(experiment: Experiment) -> str:
    """A row for each answer."""

    def rows() -> Iterator[list[Any]]:
        attempts = Attempt.objects.filter(arm__experiment=experiment).order_by("arm_id", "pk")
        for arm, *values in attempts.values_list("arm__kind", *CSV_FIELDS).iterator():
            yield [experiment.pk, experiment.mode, feedback_kind(experiment), arm, *values]

    header = ["experiment", "mode", "feedback", "arm", *(name.removeprefix("task__") for name in CSV_FIELDS)]
    return write_csv(header, rows())
