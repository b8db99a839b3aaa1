from bs4 import BeautifulSoup

from filmroom.web import pages
from filmroom.web.inbox import screen
from filmroom.web.pages import url
from playbooks.models import Entry, Evidence, Run, Transcript
from playbooks.review import decisions, releases
from playbooks.runs.filters import filter_runs
from tests.fixtures.playbooks import ADMIN, add_entry, propose, report


def test_a_narrowed_list_of_runs_is_counted_only_so_far_and_can_be_paged_to_its_end(
    playbook, web, monkeypatch
):
    monkeypatch.setattr(pages, "COUNTED", 60)
    Run.objects.bulk_create(
        Run(playbook=playbook, public_id=n, task="Refund", status="failed") for n in range(120)
    )

    def pager(**query):
        return BeautifulSoup(web.get(url("runs", playbook, **query)).content, "html.parser").find(
            class_="pager"
        )

    assert " ".join(pager().span.text.split()) == "1–50 of 120"
    for query in ({"status": "failed"}, {"q": "refund"}):
        found = [pager(page=number, **query) for number in (1, 2, 3)]
        assert [" ".join(each.span.text.split()) for each in found] == [
            "1–50 of over 60",
            "51–100 of over 100",
            "101–120 of 120",
        ]
        assert [bool(each.find(rel="next")) for each in found] == [True, True, False]


def test_a_search_gives_the_newest_runs_whether_or_not_they_have_a_transcript(playbook):
    said = [{"role": "assistant", "content": "I made the refund."}]
    runs = [
        report(playbook, task, messages=said) for task in ("Refund it", "Help", "Refund me", "Help", "Help")
    ]
    Transcript.objects.filter(run__in=[runs[0], runs[2], runs[3]]).delete()
    newest_first = [runs[place].pk for place in (4, 2, 1, 0)]
    for most in range(1, 6):
        assert [run.pk for run in filter_runs(playbook, q="REFUND", most=most)[:most]] == newest_first[:most]


def test_entries_differ_between_releases_only_if_their_ends_do(playbook):
    kept = add_entry(playbook, "Check the order.")
    passing = add_entry(playbook, "Greet them.")
    decisions.approve(
        playbook, [propose(playbook, "Check it twice.", op="revise", targets=[kept.key]).pk], ADMIN
    )
    releases.rollback(playbook, 1, ADMIN)
    assert releases.reworded_between(playbook, 1, 4) == []
    assert releases.reworded_between(playbook, 0, 4) == [kept.pk]
    assert releases.reworded_between(playbook, 3, 1) == [kept.pk, passing.pk]
    [change] = releases.changes_between(playbook, 3, 1, only=[kept.pk])
    assert (change.before.content, change.after.content) == ("Check it twice.", "Check the order.")


def test_a_search_of_entries_combines_with_a_section_and_a_sort(playbook, web):
    placed = (
        ("Orders", "Refund it."),
        ("Billing", "Refund in cents."),
        ("Orders", "Refund twice."),
        ("Orders", "Bow."),
    )
    keys = [add_entry(playbook, content, section=section).key for section, content in placed]
    for served, key in enumerate(keys):
        playbook.entries.filter(key=key).update(served=served)

    def found(**query):
        page = BeautifulSoup(web.get(url("entries", playbook, **query)).content, "html.parser")
        return [keys.index(box["value"]) for box in page.tbody.select("[name=keys]")]

    assert found() == [0, 2, 3, 1]
    assert found(section="Orders") == [0, 2, 3]
    assert found(q="refund", sort="-served") == [2, 1, 0]
    assert found(q="refund", sort="served", section="Orders") == [0, 2]
    assert found(q="twice", section="Orders")[0] == 2
    assert sorted(found(q="refund", section="Orders")) == [0, 2]


def test_a_run_that_was_given_many_entries_shows_the_notable_first_and_the_rest_in_pages(playbook, web):
    run = report(playbook)
    entries = Entry.objects.bulk_create(Entry(playbook=playbook, key=f"str-{n}") for n in range(620))
    Evidence.objects.bulk_create(
        Evidence(run=run, entry=e, served=True, cited=e is entries[-1]) for e in entries
    )
    first, last = (
        BeautifulSoup(web.get(url("run", playbook, run.public_id, page=page)).content, "html.parser")
        for page in (1, 13)
    )
    assert [key.text for key in first("span", "key")] == [entry.key for entry in (entries[-1], *entries[:49])]
    assert [key.text for key in last("span", "key")] == [entry.key for entry in entries[599:-1]]
    assert "619 entries served and not cited" in first.text
    assert [link.text.strip() for link in first.find(class_="pager")("a")] == ["Next", "1", "2", "11", "13"]


def test_the_inbox_opens_on_a_pending_delta_behind_a_screenful_of_stale_ones(playbook, web, monkeypatch):
    monkeypatch.setattr(screen, "PAGE", 2)
    key = add_entry(playbook, "Check the order.").key
    rivals = [propose(playbook, f"Check it {n} times.", op="revise", targets=[key]) for n in range(4)]
    pending = propose(playbook, "Greet them.")
    decisions.approve(playbook, [rivals[0].pk], ADMIN)
    assert web.get(url("inbox", playbook)).context["card"]["key"] == f"d{pending.pk}"


def test_a_very_long_message_shows_its_start_and_folds_the_whole_away(playbook, web):
    run = report(playbook, reply="Start. " + "More. " * 5000 + "End.")
    page = BeautifulSoup(web.get(url("run", playbook, run.public_id)).content, "html.parser")
    shown, folded = page.find(id="m1")("p")
    assert shown.text.startswith("Start.")
    assert "End." not in shown.text
    assert folded.text.endswith("End.")
    assert not folded.find_parent("details").has_attr("open")
