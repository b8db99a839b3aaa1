import io
import json
from pathlib import Path

import pytest

from playbooks import catalog
from playbooks.insight import health
from playbooks.models import Job, Run
from playbooks.review import support
from playbooks.runs import scores
from playbooks.runs.ingest import ingest_file
from playbooks.runs.rows import EARLIEST
from tests.fixtures.playbooks import ADMIN, fresh, propose

FAULTS = Path(__file__).parents[2] / "faults"
SAID = [{"role": "user", "content": "Refund the mug"}]


def load(playbook, text, name="runs.jsonl"):
    tally = ingest_file(lambda: playbook, io.BytesIO(text.encode()), name, ADMIN)
    assert (tally.problems, tally.error) == ([], "")
    return tally


def rate(api, *ratings):
    for rating in ratings:
        api.post("runs", {"id": rating, "messages": SAID, "outcome": {"score": rating, "source": "label"}})


def successes(playbook):
    return list(playbook.runs.order_by("public_id").values_list("success", flat=True))


def test_a_score_alone_is_kept_and_counts_as_neither(playbook, api):
    rate(api, 2)
    outcome = api.get("runs/2")["outcome"]
    assert (outcome["success"], outcome["score"], outcome["source"]) == (None, 2, "label")
    total = health.outcomes(playbook, EARLIEST).total
    assert (total.verified, total.missing) == (0, 1)


def test_a_score_needs_no_source_but_a_success_does(api):
    rated = api.post("runs", {"id": "r", "messages": SAID, "outcome": {"score": 4}})["outcome"]
    assert (rated["success"], rated["score"], rated["source"]) == (None, 4, "check")
    assert api.put("runs/r/outcome", {"score": 2})["outcome"]["score"] == 2
    assert "needs a `source`" in api.put("runs/r/outcome", {"success": True}, expect=422)["detail"]


def test_a_run_that_nobody_rated_is_stored_with_no_outcome(api):
    for empty in (None, "n/a"):
        assert api.post("runs", {"messages": SAID, "outcome": {"score": empty}})["outcome"] is None


def test_an_outcome_needs_one_of_the_two(api):
    refusal = api.post("runs", {"task": "Help", "outcome": {"source": "check"}}, expect=422)
    assert refusal["detail"] == "An outcome needs `success` or a `score`."


def test_the_setting_decides_new_and_stored_scores_but_no_stated_success(playbook, api):
    rate(api, 2, 4)
    api.post("runs", {"id": "9", "task": "Help", "outcome": {"success": True, "score": 1, "source": "check"}})
    assert api.patch("", {"success_score": 4})["success_score"] == 4
    rate(api, 5)
    assert successes(playbook) == [False, True, True, True]
    assert health.outcomes(playbook, EARLIEST).total.verified == 4
    api.patch("", {"success_score": 4.5})
    assert successes(playbook) == [False, False, True, True]
    api.patch("", {"success_score": None})
    assert successes(playbook) == [None, None, None, True]
    assert set(playbook.runs.values_list("version", flat=True)) == {1}  # None was queued again.


def test_a_delta_is_ranked_by_the_new_outcomes(playbook, api):
    rate(api, 1)
    delta = support.add(propose(playbook, "Check the order."), {playbook.runs.get(): []})
    assert (delta.verified, delta.failures) == (0, 0)
    catalog.configure(playbook, ADMIN, success_score=3)
    assert (fresh(delta).verified, delta.failures) == (1, 1)


def test_a_change_does_one_batch_and_leaves_the_rest_to_upkeep(playbook, api, monkeypatch):
    monkeypatch.setattr(scores, "AT_ONCE", 2)
    rate(api, 1, 2, 3, 4, 5)
    catalog.configure(playbook, ADMIN, success_score=3)
    assert successes(playbook) == [None, None, None, True, True]
    assert Job.objects.filter(kind="upkeep").exists()
    assert (scores.rejudge(playbook), scores.rejudge(playbook)) == (3, 0)
    assert successes(playbook) == [False, False, True, True, True]


def test_a_score_that_decides_nothing_erases_no_stated_outcome(api):
    failed = {"success": False, "source": "check", "feedback": "Paid twice"}
    api.post("runs", {"id": "a", "task": "Help", "outcome": failed})
    later = api.put("runs/a/outcome", {"score": 5, "source": "label"})
    assert later["outcome"] == {**failed, "score": 5, "expected": ""}


def test_an_agent_cannot_change_a_persons_score(api, agent_api):
    api.post("runs", {"id": "a", "task": "Help", "outcome": {"score": 1, "source": "human"}})
    agent_api.put("runs/a/outcome", {"score": 5, "source": "check"}, expect=403)


def test_a_score_of_na_is_no_score(playbook, api):
    text = (FAULTS / "run-score-na.jsonl").read_text()
    load(playbook, text)
    assert list(playbook.runs.order_by("pk").values_list("success", "score")) == [(True, None), (False, 0.25)]
    posted = api.post("runs", {**json.loads(text.splitlines()[0]), "id": "posted"})
    assert (posted["outcome"]["success"], posted["outcome"]["score"]) == (True, None)


@pytest.mark.parametrize(
    ("fields", "score"),
    [
        ({"outcome": {"score": 4}}, 4),
        ({"score": "4"}, 4),
        ({"score": {"style": 4}}, None),
        ({"outcome": {"score": "N/A"}}, None),
    ],
)
def test_a_file_may_hold_a_score_alone(playbook, fields, score):
    load(playbook, json.dumps({"messages": SAID, **fields}))
    assert playbook.runs.values_list("success", "score").get() == (None, score)


@pytest.mark.parametrize(
    ("table", "success_score", "expected"),
    [
        ("id,score\na,1\nb,5", None, [None, None]),
        ("id,score\na,1\nb,5", 4, [False, True]),
        ("id,score\na,1\nb,0.5", None, [True, None]),
        ("id,score\na,1\nb,1", 4, [False, False]),
        ("id,rating\na,1\nb,1", None, [None, None]),
    ],
)
def test_a_1_in_a_table_is_a_success_only_on_a_scale_that_ends_there(
    playbook, table, success_score, expected
):
    catalog.configure(playbook, ADMIN, success_score=success_score)
    Run.objects.bulk_create(Run(playbook=playbook, public_id=name) for name in "ab")
    assert load(playbook, table, "outcomes.csv").judged == 2
    assert successes(playbook) == expected
    assert load(playbook, table, "outcomes.csv").same == 2
