import json
import random
from importlib import import_module

import pytest
from django.db import connection

from agents.refine import harm
from playbooks import catalog
from playbooks.formats.archive import read_archive
from playbooks.insight import history, summary
from playbooks.models import COUNTERS, Entry
from playbooks.review import counters, decisions, undo
from playbooks.runs import evidence
from playbooks.runs.filters import filter_runs
from playbooks.transfer import archives, restore
from tests.fixtures.playbooks import ADMIN, add_entry, fresh, propose, report

KEPT = "Check the order."


@pytest.fixture
def pair(playbook):
    return add_entry(playbook, KEPT), add_entry(playbook, "Look the order up.")


def merge(playbook, *entries):
    content = fresh(entries[0]).current.content
    delta = propose(playbook, content, op="merge", targets=[entry.key for entry in entries])
    decisions.approve(playbook, [delta.pk], ADMIN)
    return delta


def counts(entry):
    return Entry.objects.values_list(*COUNTERS).get(pk=entry.pk)


def judge(run, entries, *verdicts):
    evidence.record_verdicts(run, {e.key: (v, "Because.") for e, v in zip(entries, verdicts, strict=True)})


@pytest.fixture
def seven_runs(playbook, pair):
    runs = [report(playbook, serve=True, cited=[entry.key for entry in pair]) for _ in range(7)]
    for run in runs[:2]:
        judge(run, pair, "harmful", "harmful")
    return runs


def test_a_run_with_both_entries_counts_once_and_an_undo_gives_each_its_own(playbook, pair, seven_runs):
    delta = merge(playbook, *pair)
    assert counts(pair[0]) == (7, 7, 0, 2)
    undo.undo(playbook, [delta.pk], ADMIN)
    assert counts(pair[0]) == counts(pair[1]) == (7, 7, 0, 2)


def test_harm_is_proposed_only_from_three_runs(playbook, pair, seven_runs):
    merge(playbook, *pair)
    assert harm.propose_for_harmful(playbook, use_model=False) == 0
    judge(seven_runs[2], pair, "harmful", "harmful")
    assert harm.propose_for_harmful(playbook, use_model=False) == 1
    assert "Judged harmful in 3 runs" in playbook.deltas.pending().get().rationale


def test_pages_and_the_api_list_each_run_once(playbook, pair, seven_runs, web, api):
    merge(playbook, *pair)
    assert api.get(f"entries/{pair[0].key}/evidence")["count"] == 7
    assert "2 runs</span>" in web.get(f"/playbooks/support/entries/{pair[0].key}/").text
    _, steps = history.trend(counters.with_merged_parts(pair[0]))
    assert [sum(getattr(step, name) for step in steps) for name in ("used", "cited", "harmful")] == [7, 7, 2]


def test_a_persons_verdict_decides_the_run_and_otherwise_harm_does(playbook, pair):
    run = report(playbook, serve=True, cited=[])
    merge(playbook, *pair)
    judge(run, pair, "helpful", "harmful")
    assert counts(pair[0]) == (1, 0, 0, 1)
    evidence.overrule(run, pair[0], "helpful", ADMIN)
    assert counts(pair[0]) == (1, 0, 1, 0)
    assert summary.read(playbook).figures.passed_over == {str(pair[0].pk): 1}


def test_an_archive_does_not_bring_the_double_count_back(playbook, pair, seven_runs):
    merge(playbook, *pair)
    copy = catalog.create_playbook("copy", ADMIN)
    restore.restore(copy, read_archive(json.loads(archives.write_archive(fresh(playbook)))), "a.json", ADMIN)
    assert [counts(copy.entries.get(key=entry.key)) for entry in pair] == [(7, 7, 0, 2), (0, 0, 0, 0)]


@pytest.mark.parametrize("seed", range(3))
def test_running_totals_recounts_lists_and_sums_agree(playbook, pair, seed):
    chance, entries = random.Random(seed), [*pair, add_entry(playbook, "Find the order.")]
    runs = [
        report(
            playbook, serve=True, cited=[entry.key for entry in chance.sample(entries, chance.randint(0, 2))]
        )
        for _ in range(8)
    ]
    merge(playbook, entries[1], entries[2])
    merge(playbook, entries[0], entries[1])
    report(playbook, cited=[entries[1].key, entries[2].key])
    for run in runs:
        judge(run, entries, *chance.choices(counters.VERDICTS_BY_WEIGHT, k=3))
    for run in runs[:4]:
        evidence.overrule(run, chance.choice(entries), chance.choice(counters.VERDICTS_BY_WEIGHT), ADMIN)
    running = [counts(entry) for entry in entries]
    playbook.entries.update(served=0, cited=0, helpful=0, harmful=0)
    counters.recount(playbook, [entry.pk for entry in entries])
    assert [counts(entry) for entry in entries] == running
    playbook.entries.filter(pk__in=[entries[0].pk, entries[1].pk]).update(served=99, cited=99, harmful=99)
    with connection.cursor() as cursor:  # An upgrade corrects merged entries by the same rules.
        cursor.execute(import_module("playbooks.migrations.0019_recount_merged_entries").RECOUNT)
    assert [counts(entry) for entry in entries] == running
    served, cited, helpful, harmful = running[0]
    assert (served, cited) == (8, 1 + sum(bool(run.cited) for run in runs))
    assert summary.read(playbook).figures.total(entries[0].pk)[:3] == (9, helpful, harmful)
    listed = [filter_runs(playbook, entry=entries[0].key, verdict=name).count() for name in COUNTERS[1:]]
    assert listed == [cited, helpful, harmful]
