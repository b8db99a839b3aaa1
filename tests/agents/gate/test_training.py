import numpy as np
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agents.gate import config, contexts, fetches, labels, reports, thresholds
from agents.gate.models import Training
from agents.gate.training import train
from agents.jobs import upkeep
from playbooks import jobs
from playbooks.models import Job, Playbook
from playbooks.review import decisions
from playbooks.runs import record
from playbooks.serving import candidates, snapshots
from playbooks.text import embeddings
from playbooks.traces import Outcome
from tests.fixtures.playbooks import ADMIN, AGENT, add_entry, fresh, propose, report
from tests.fixtures.shop import PARCELS, given, loaded

LATE = "My parcel is still not here"


def tell(playbook, tasks, cited):
    for task in tasks:
        report(playbook, task, messages=[], cited=cited)


def probability(playbook, task, key):
    rows = candidates.of_context(given(playbook, task).record)
    return next(row["probability"] for row in rows if row["key"] == key)


@pytest.fixture
def taught(playbook, shop):
    assert shop["opaque"] not in loaded(playbook, LATE)
    tell(playbook, PARCELS, [shop["opaque"]])
    train(playbook)


def test_upkeep_learns_from_runs_with_only_a_task_and_citations(playbook, shop, agent_api):
    for task in PARCELS:
        agent_api.post("runs", {"task": task, "cited": [shop["opaque"]]})
    assert upkeep.upkeep_job(jobs.enqueue("upkeep", playbook))["preloading"] == {"tasks": 6}
    assert loaded(playbook, LATE) == [shop["opaque"]]
    assert loaded(playbook, "I cannot log in") == [shop["password"]]
    assert loaded(playbook, "Who painted the Mona Lisa?") == []


def test_an_empty_citation_teaches_it_to_abstain_and_an_absent_one_does_not(playbook, shop):
    tasks = [
        f"Write a {form} about a forgotten password" for form in ("poem", "song", "joke", "story", "haiku")
    ]
    task = "Write a limerick about a forgotten password"
    tell(playbook, tasks, None)
    train(playbook)
    assert loaded(playbook, task) == [shop["password"]]
    tell(playbook, tasks, [])
    tell(playbook, ["I forgot my password", "Please reset my password"], [shop["password"]])
    train(playbook)
    assert loaded(playbook, task) == []
    assert loaded(playbook, "I need a password reset") == [shop["password"]]


def test_an_entry_that_was_not_served_is_unlabelled(playbook, shop):
    task = "Refund my purchase under the warranty on faulty products"
    (served,) = loaded(playbook, task, max_entries=1)
    (other,) = {shop["refund"], shop["warranty"]} - {served}
    before = {key: probability(playbook, task, key) for key in (served, other)}
    report(playbook, task, cited=[], context_id=str(given(playbook, task, max_entries=1).record.pk))
    train(playbook)
    assert probability(playbook, task, other) == before[other]
    assert probability(playbook, task, served) < before[served] / 2


def test_an_entry_newer_than_the_runs_is_not_starved(playbook, shop, taught):
    new = add_entry(playbook, "When a parcel is late, offer a voucher.").key
    assert loaded(playbook, LATE) == [shop["opaque"], new]
    train(playbook)
    assert loaded(playbook, LATE) == [shop["opaque"], new]


def test_runs_may_be_uploaded_before_the_playbook(playbook):
    tell(playbook, PARCELS, ["str-00001"])
    assert train(playbook) == {"tasks": 0}
    key = add_entry(playbook, "Use macro K4.").key
    playbook.runs.update(cited=[key])
    train(playbook)
    assert loaded(playbook, LATE) == [key]
    assert probability(playbook, LATE, key) > 0.5


def test_fetches_teach_it_without_a_run(playbook, shop):
    tasks = ["The lid came off in my hand", "The lid fell off", "The handle came off in my hand"]
    assert shop["warranty"] not in loaded(playbook, "The lid came right off")
    for task in tasks:
        fetches.read(playbook, shop["warranty"], AGENT, str(given(playbook, task).record.pk))
    train(playbook)
    assert shop["warranty"] in loaded(playbook, "The lid came right off")


def test_a_merge_passes_on_what_was_learned_and_a_removal_ends_it(playbook, shop, taught):
    heir = add_entry(playbook, "Use macro K5.").key
    merge = propose(playbook, "Use macro K4 or K5.", op="merge", targets=[heir, shop["opaque"]])
    decisions.approve(playbook, [merge.pk], ADMIN)
    assert loaded(playbook, LATE) == [heir]
    train(playbook)
    assert loaded(playbook, LATE) == [heir]
    decisions.approve(playbook, [propose(playbook, op="remove", targets=[heir]).pk], ADMIN)
    train(playbook)
    assert loaded(playbook, LATE) == []


def test_a_new_embedding_model_is_trained_for_afresh(playbook, shop, taught, settings, monkeypatch):
    usual, embed = settings.FILMROOM_EMBEDDING_MODEL, embeddings._embed
    monkeypatch.setattr(embeddings, "_embed", lambda _, text: np.tile(embed(usual, text), 4) / 2)
    monkeypatch.setattr(embeddings, "load", lambda: embeddings._load(usual))
    settings.FILMROOM_EMBEDDING_MODEL = "a-wider-model"
    assert loaded(playbook, "I cannot log in") == [shop["password"]]
    assert Job.objects.filter(kind="train_gate").count() == 1
    train(playbook)
    assert loaded(playbook, LATE) == [shop["opaque"]]


def test_training_is_skipped_until_something_changes_and_forgets_deleted_runs(playbook, shop, taught):
    first = Training.objects.get()
    assert b"parcel" not in bytes(first.arrays)
    train(playbook)
    assert Training.objects.get().pk == first.pk
    playbook.runs.all().delete()
    train(playbook)
    assert shop["opaque"] not in loaded(playbook, LATE)


def test_one_repeated_task_does_not_crowd_out_the_rest(playbook, shop):
    tell(playbook, ["Nightly check"] * 8 + PARCELS[:2], [shop["opaque"]])
    tell(playbook, ["Cites what never was"], ["str-99999"])
    assert len(labels.collect(playbook)[1]) == labels.MAX_REPEATS + 2


def test_the_threshold_rises_until_most_needless_tasks_get_nothing():
    best = np.linspace(0, 0.6, 100)
    assert 0.8 <= (best < thresholds.calibrate(best)).mean() <= 0.87
    assert thresholds.calibrate(best / 10) == thresholds.calibrate(best[-3:]) == thresholds.DEFAULT


def test_calibration_error_is_the_weighted_gap():
    bins, error = reports.calibration(np.array([0.25] * 4 + [1.0] * 4), np.array([1, 0, 0, 0, 1, 1, 0, 0]))
    assert [(row["said"], row["happened"]) for row in bins] == [(0.25, 0.25), (1, 0.5)]
    assert error == 0.25


@pytest.mark.parametrize(
    ("likeliest", "count"),
    [
        ([0.19, 0.18], 0),
        ([0.9, 0.01], 1),
        ([0.3, 0.1, 0.05, 0.04], 3),
        ([0.5, 0.4, 0.3, 0.2, 0.1], 4),
        ([], 0),
    ],
)
def test_two_runners_up_come_only_with_an_entry_that_clears_the_threshold(likeliest, count):
    assert (np.array(likeliest) >= thresholds.bar(np.array(likeliest), 0.2)).sum() == count


def test_the_curve_follows_a_limit_that_changed_with_no_release(playbook, shop, taught):
    def most_tokens():
        return Training.objects.get().report["curve"][0]["tokens"]

    before = most_tokens()
    Playbook.objects.filter(pk=playbook.pk).update(token_budget=1)
    train(fresh(playbook))
    assert most_tokens() < before


def test_a_warmed_process_reads_no_entries_or_training_for_its_first_context(playbook, taught, monkeypatch):
    monkeypatch.setattr(contexts, "LARGE", 1)

    def tables_read():
        with CaptureQueriesContext(connection) as queries:
            given(playbook, LATE)
        return {name for name in ("revision", "training") for q in queries if f'_{name}"' in q["sql"]}

    snapshots.forget()
    assert tables_read() == {"revision", "training"}
    snapshots.forget()
    contexts.warm()
    assert tables_read() == set()


@pytest.mark.parametrize("threshold", [0.01, 0.1, 0.99])
def test_the_curve_counts_the_tokens_that_contexts_hold(playbook, shop, threshold):
    add_entry(playbook, "Be honest.", pinned=True)
    tasks = ["I forgot my password", "Who painted the Mona Lisa?", "My kettle is faulty", LATE]
    for task in tasks:  # These teach nothing, so the scorer in use is the one that they were held out from.
        report(playbook, task, cited=[], success=False)
    train(playbook)
    config.configure(playbook, ADMIN, preload_threshold=threshold)
    held = [given(playbook, task) for task in tasks]
    assert any("Documents not loaded" in context.text for context in held)
    point = thresholds.nearest_step(Training.objects.get().report["curve"], threshold)
    assert point["tokens"] == np.mean([context.record.tokens for context in held])


def test_a_failed_run_that_cited_nothing_is_unknown_and_moves_no_threshold(playbook, shop, web):
    tasks = [f"I forgot the password of account {number}" for number in range(12)]
    before = probability(playbook, tasks[0], shop["password"])
    runs = [report(playbook, task, cited=[], success=False) for task in tasks]
    train(playbook)
    assert probability(playbook, tasks[0], shop["password"]) == before
    tell(playbook, PARCELS, [shop["opaque"]])
    train(playbook)
    found = Training.objects.get().report
    assert (found["threshold"], found["without_needs"], found["unknown"]) == (thresholds.DEFAULT, 0, 12)
    point = found["curve"][0]
    assert (point["missed"], point["missed_at_most"], point["abstained"]) == (0, 12 / 18, None)
    page = " ".join(web.get("/playbooks/support/gate/preview/?preload_threshold=0.01").text.split())
    assert "missed an entry</dt> <dd> unknown" in page and "up to 67%" in page
    for run in runs:
        record.set_outcome(run, Outcome(True, "check"), ADMIN)
    train(playbook)
    assert Training.objects.get().report["without_needs"] == 12
