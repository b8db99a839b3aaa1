import pytest

from agents.jobs import measurements
from playbooks.insight import groups, placements, summary
from playbooks.insight.summary import Cell
from playbooks.review import decisions
from playbooks.runs import evidence
from playbooks.runs.filters import filter_runs
from tests.fixtures.playbooks import ADMIN, add_entry, propose, report

TOPICS = {
    "refund": "I want a refund for my broken {}",
    "password": "Reset the password of the {} account",
    "flight": "Book a flight to the {} conference",
}
THINGS = ("laptop", "printer", "camera", "phone", "tablet")


@pytest.fixture
def tasks(playbook):
    return {word: [report(playbook, task.format(thing)) for thing in THINGS] for word, task in TOPICS.items()}


def test_untagged_tasks_fall_into_named_groups(playbook, tasks):
    report(playbook, "Refund my lamp", tags=["vip"])
    assert summary.read(playbook).figures.groups == [
        ("tag:vip", "vip", 1),
        ("waiting", "Not grouped yet", 15),
    ]
    assert placements.group_tasks(playbook) == 15
    found = summary.read(playbook).figures.groups
    for word, runs in tasks.items():
        [key] = [key for key, label, _ in found if word in label]
        assert list(groups.narrow(playbook.runs.order_by("pk"), key)) == runs


def test_later_tasks_join_the_groups_which_keep_their_ids(playbook, tasks):
    placements.group_tasks(playbook)
    refunds = playbook.task_groups.get(label__contains="refund")
    late, stray = report(playbook, "Please refund my broken lamp"), report(playbook, "Explain photosynthesis")
    assert placements.group_tasks(playbook) == 2
    assert late in groups.narrow(playbook.runs.all(), f"like:{refunds.pk}")
    assert list(groups.narrow(playbook.runs.all(), "other")) == [stray]
    for thing in THINGS:
        report(playbook, f"Write a poem about a {thing} in autumn")
    placements.group_tasks(playbook)
    assert playbook.task_groups.filter(label__contains="poem").exists()
    assert playbook.task_groups.get(label__contains="refund") == refunds


@pytest.mark.parametrize("texts", [["One"], ["Same task"] * 7, ["退款", "客户要求退款", "请退款", "!!!"]])
def test_few_or_identical_tasks_are_all_accounted_for(playbook, texts):
    for text in texts:
        report(playbook, text)
    placements.group_tasks(playbook)
    found = summary.read(playbook).figures.groups
    assert sum(size for _, _, size in found) == len(texts)
    assert all(label and key != "waiting" for key, label, _ in found)


def test_a_group_that_does_not_exist_matches_nothing(playbook):
    report(playbook)
    assert not any(groups.narrow(playbook.runs.all(), key) for key in ("like:x", "like:" + "9" * 30, "what"))


def test_a_run_that_had_two_entries_since_merged_counts_once(playbook):
    kept, gone = add_entry(playbook, "Check the order."), add_entry(playbook, "Look the order up.")
    run = report(playbook, serve=True, success=True, tags=["refunds", "vip"])
    report(playbook, serve=True, success=True, source="model", tags=["refunds"])
    evidence.record_verdicts(run, {gone.key: ("helpful", "It found the order.")})
    merge = propose(playbook, "Look up and check the order.", op="merge", targets=[kept.key, gone.key])
    decisions.approve(playbook, [merge.pk], ADMIN)
    expected = {"tag:refunds": Cell(2, 1, 0, 1, 1), "tag:vip": Cell(1, 1, 0, 1, 1)}
    assert summary.read(playbook).figures.row(kept) == expected
    assert summary.read(playbook, kept).figures.row(kept) == expected


def test_only_runs_that_report_citations_pass_an_entry_over(playbook):
    used, idle = add_entry(playbook, "Check the order."), add_entry(playbook, "Greet the customer.")
    for cited in (None, [], [used.key]):
        report(playbook, serve=True, cited=cited)
    figures = summary.read(playbook).figures
    assert (figures.citing_runs, figures.passed_over) == (2, {str(idle.pk): 2})


def test_a_large_playbook_shows_its_newest_runs_until_upkeep_has_summed_them_all(playbook, monkeypatch):
    monkeypatch.setattr(summary, "LIVE_RUNS", 2)
    entry = add_entry(playbook, "Check the order.")
    for _ in range(5):
        report(playbook, serve=True, tags=["refunds"])
    before = summary.read(playbook)
    assert (before.covers_all_runs, before.stored_at, before.figures.row(entry)) == (
        False,
        None,
        {"tag:refunds": Cell(2)},
    )
    measurements.summarise(playbook)
    after = summary.read(playbook)
    assert after.covers_all_runs and after.stored_at
    assert after.figures.cells == {}
    assert summary.with_rows(after, [entry.pk]).row(entry) == {"tag:refunds": Cell(5)}
    assert summary.with_rows(after, []).cells == {}
    assert summary.read(playbook, entry).figures.row(entry) == {"tag:refunds": Cell(5)}
    later = add_entry(playbook, "Greet the customer.")
    assert summary.read(playbook, later).figures.row(later) == {}


def test_tasks_that_repeat_still_group_by_topic(playbook):
    for _ in range(4):
        for task in TOPICS.values():
            for thing in THINGS[:3]:
                report(playbook, task.format(thing))
    placements.group_tasks(playbook)
    assert [size for _, _, size in summary.read(playbook).figures.groups] == [12, 12, 12]


@pytest.mark.parametrize("is_stored", [False, True])
def test_an_entry_used_only_in_small_groups_stays_on_the_map(playbook, web, monkeypatch, is_stored):
    rare = add_entry(playbook, "Check the customs form.")
    for _ in range(2):
        report(playbook, tags=[f"large {number}" for number in range(summary.COLUMNS)])
    report(playbook, tags=["large 0", "small 0"])
    run = report(playbook, cited=[rare.key], tags=["small 1", "small 2"])
    if is_stored:
        monkeypatch.setattr(summary, "LIVE_RUNS", 2)
        summary.refresh(playbook)
    figures = summary.with_rows(summary.read(playbook), [rare.pk])
    assert (tuple(figures.groups[-1]), figures.row(rare)) == (
        ("rest", "Smaller groups", 1),
        {"rest": Cell(1)},
    )
    assert rare.key in web.get("/playbooks/support/evidence/map/").text
    assert list(filter_runs(playbook, group="rest")) == [run]


def test_the_map_has_no_column_for_a_group_that_used_none_of_its_entries(playbook, web):
    entry = add_entry(playbook, "Check the customs form.")
    report(playbook, tags=["imported"])
    report(playbook, cited=[entry.key], tags=["customs"])
    page = web.get("/playbooks/support/evidence/map/").text
    assert ("tag%3Acustoms" in page, "tag%3Aimported" in page) == (True, False)
    assert "had these entries: 1 group." in page
