import pytest
from bs4 import BeautifulSoup
from django.db import connection
from django.test.utils import CaptureQueriesContext
from playwright.sync_api import expect

from filmroom.sample import load_sample
from playbooks.models import Playbook, Run
from playbooks.problems import listing
from playbooks.review import decisions
from playbooks.review.drafts import Draft
from playbooks.runs import evidence
from playbooks.serving import snapshots
from tests.fixtures.pages import assert_accessible, signed_in
from tests.fixtures.playbooks import REVIEWER, add_entry, fresh, propose, report

P = "/playbooks/support"
HTMX = {"HX-Request": "true"}
FIELDS = {"kind": "rule", "summary": "", "section": "Strategies"}


def listed(response, name="page"):
    assert response.status_code == 200
    return list(response.context[name])


def test_pages_need_a_login_and_a_viewer_cannot_decide(client, playbook):
    assert client.get(f"{P}/inbox/").url.startswith("/login/")
    delta = propose(playbook, "Lesson.")
    viewer = signed_in("vic", "viewer")
    assert "Approve <kbd>" not in viewer.get(f"{P}/inbox/").text
    sent = {"action": "approve", "deltas": f"{delta.pk}:1"}
    assert viewer.post(f"{P}/inbox/decide/", sent).status_code == 403


def test_entries_are_added_edited_moved_pinned_merged_and_removed_as_releases(web, playbook):
    for text in ("One.", "Two.", "Three."):
        web.post(f"{P}/edit/save/", {**FIELDS, "content": text})
    keys = [entry.key for entry in playbook.entries.order_by("pk")]
    web.post(f"{P}/edit/change/", {"keys": keys[:2], "action": "move", "to_section": "Other"})
    web.post(f"{P}/edit/change/", {"keys": keys[2], "action": "pin"})
    assert [(e.content, e.heading) for e in snapshots.current(fresh(playbook)).entries] == [
        ("Three.", FIELDS["section"]),
        ("One.", "Other"),
        ("Two.", "Other"),
    ]
    assert "Merge 2 entries" in web.get(f"{P}/edit/", {"keys": keys[:2]}).text
    web.post(f"{P}/edit/save/", {**FIELDS, "keys": keys[:2], "content": "Both."})
    web.post(f"{P}/edit/change/", {"keys": keys[2], "action": "remove"})
    assert ([e.content for e in snapshots.current(fresh(playbook)).entries], playbook.release) == (
        ["Both."],
        7,
    )
    assert "merged into" in web.get(f"{P}/entries/{keys[1]}/").text


def test_the_second_to_edit_an_entry_sees_both_texts(web, playbook):
    entry = add_entry(playbook, "Old.")
    mine = {**FIELDS, "keys": entry.key, "base": entry.revision_id, "content": "My wording."}
    decisions.change_now(playbook, Draft("revise", [entry.key], content="Their wording."), REVIEWER)
    response = web.post(f"{P}/edit/save/", mine, headers=HTMX)
    assert response.status_code == 409
    assert all(text in response.text for text in ("rui changed", "Their wording.", "My wording."))
    assert not playbook.deltas.undecided()


def test_entries_sort_and_search_and_a_tried_task_records_nothing(web, playbook):
    first, second = (
        add_entry(playbook, "Reset passwords.", section="B"),
        add_entry(playbook, "客户要求退款", section="A"),
    )
    report(playbook, cited=[second.key])
    assert listed(web.get(f"{P}/entries/"), "entries") == [first, second]
    assert listed(web.get(f"{P}/entries/?sort=-cited"), "entries") == [second, first]
    assert listed(web.get(f"{P}/entries/?q=退款"), "entries") == [second]
    tried = web.post(f"{P}/try/result/", {"task": "I cannot log in", "max_entries": 1})
    assert [entry.key for entry in tried.context["given"].served] == [first.key]
    assert (f"[{first.key}] Reset passwords." in tried.text, playbook.contexts.count()) == (True, 0)


def test_entries_are_found_by_their_section_named_by_their_words_and_downloaded(web, playbook):
    add_entry(playbook, "Greet first.", section="Tone")
    entry = add_entry(playbook, "Ask for **the number**. <b>Always</b>.", section="Kestrel desk")
    page = web.get(f"{P}/entries/?q=kestrel")
    assert listed(page, "entries") == [entry]
    download = BeautifulSoup(page.text, "html.parser").find("a", download=True)["href"]
    assert "Greet first." in web.get(download).text
    shown = BeautifulSoup(web.get(f"{P}/entries/{entry.key}/").text, "html.parser")
    assert (shown.h1.text, shown.select_one(".markdown strong").text) == ("Ask for the number", "the number")
    assert shown.main.find("b") is None


def test_the_list_shows_an_entrys_key_only_to_someone_who_searched_for_it(web, playbook):
    entry = add_entry(playbook, "refund(order)", kind="code")
    for query, is_shown in (("", False), ("refund", False), (entry.key.upper(), True)):
        page = BeautifulSoup(web.get(f"{P}/entries/", {"q": query}).text, "html.parser")
        row = page.select_one(".entry-list .task")
        assert (entry.key in row.text, row.a.text) == (is_shown, "refund(order)")
        assert row.a["href"] == f"{P}/entries/{entry.key}/"


def test_the_count_of_waiting_runs_opens_them_all(web, playbook):
    queued, reading, done = (report(playbook) for _ in range(3))
    for run, status in ((queued, "queued"), (reading, "reflecting"), (done, "reflected")):
        Run.objects.filter(pk=run.pk).update(status=status)
    link = BeautifulSoup(web.get("/").text, "html.parser").find("a", string="2 runs waiting")
    assert listed(web.get(link["href"])) == [reading, queued]


def test_runs_filter_and_failed_ones_retry_together(web, playbook):
    entry = add_entry(playbook, "Entry.")
    won = report(playbook, "Hazlo rápido", success=True, cited=[entry.key])
    lost, other = report(playbook, success=False, reply="A walrus."), report(playbook)
    Run.objects.filter(pk__in=[lost.pk, other.pk]).update(status="failed", error="The reply was cut off.")
    cases = {"outcome=failure": [lost], "q=rapido": [won], "q=walrus": [lost], f"entry={entry.key}": [won]}
    for query, runs in {**cases, "status=failed": [other, lost]}.items():
        assert listed(web.get(f"{P}/runs/?{query}")) == runs
    assert "The reply was cut off." in web.get(f"{P}/runs/{lost}/").text
    web.post(f"{P}/retry/", {"failed": 1})
    assert (fresh(lost).status, fresh(other).status, lost.error) == ("queued", "queued", "")


def test_a_person_gives_feedback_overrules_and_writes_a_lesson_from_lines(web, playbook):
    entry = add_entry(playbook, "Entry.")
    run = report(playbook, serve=True, reply="I refunded twice.")
    web.post(f"{P}/feedback/{run}/", {"success": "no", "feedback": "Twice is wrong."})
    assert (fresh(run).success, run.source, run.feedback) == (False, "human", "Twice is wrong.")
    web.post(f"{P}/overrule/{run}/{entry.key}/", {"verdict": "harmful"})
    assert fresh(entry).harmful == 1
    web.post(f"{P}/lesson/{run}/", {**FIELDS, "content": "Refund once.", "lines": [1]})
    card = web.get(f"{P}/inbox/").text
    assert all(text in card for text in ("Refund once.", "I refunded twice.", "verified"))


def test_releases_compare_download_and_roll_back_only_as_previewed(web, playbook):
    entry = add_entry(playbook, "Within 30 days.")
    decisions.change_now(playbook, Draft("revise", [entry.key], content="Within 60 days."), REVIEWER)
    assert "<del>30 </del><ins>60 </ins>" in web.get(f"{P}/releases/compare/?from=1&to=2").text
    assert "Within 30 days." in web.get(f"{P}/releases/1/download/").text
    assert "<del>60 </del><ins>30 </ins>" in web.get(f"{P}/releases/1/preview/").text
    assert web.post(f"{P}/releases/1/rollback/", {"saw": 1}).status_code == 409
    assert web.post(f"{P}/releases/1/rollback/", {"saw": 2}).url == f"{P}/releases/3/"


def test_settings_save_by_card_and_models_are_tested(web, playbook, model):
    add_entry(playbook, "Entry.", section="Used")
    web.post(f"{P}/settings/save/", {"token_budget": 900, "withhold_rate": "10", "max_entries": ""})
    web.post(f"{P}/settings/save/", {"model_reflector": "openai:small", "reflect": ""})
    saved = (fresh(playbook).token_budget, playbook.withhold_rate, playbook.models, playbook.reflect)
    assert saved == (900, 0.1, {"reflector": "openai:small"}, False)
    assert "still has entries" in web.post(f"{P}/settings/save/", {"sections": "New"}, headers=HTMX).text
    assert "Most tokens: " in web.post(f"{P}/settings/save/", {"token_budget": 0}, headers=HTMX).text
    model.always("check", {"ready": True})
    assert "answered in" in web.post(f"{P}/settings/test/curator/").text
    assert "does not name a model" in web.post(f"{P}/settings/test/judge/", {"model_judge": "gpt"}).text


def test_a_token_is_shown_once_and_revoked(web, playbook, client):
    secret = web.post(f"{P}/settings/tokens/new/", {"name": "bot", "role": "agent"}).context["secret"]
    assert secret not in web.get(f"{P}/settings/tokens/").text
    headers = {"Authorization": f"Bearer {secret}"}
    assert client.get(f"/api/v1{P}", headers=headers).status_code == 200
    web.post(f"{P}/settings/tokens/{playbook.api_tokens.get().pk}/revoke/")
    assert client.get(f"/api/v1{P}", headers=headers).status_code == 401


@pytest.mark.slow
def test_a_playbook_with_history_can_be_deleted(db):
    sample, admin = load_sample(), signed_in("ada", "admin")
    decisions.approve(sample, list(sample.deltas.pending().values_list("pk", flat=True)), REVIEWER)
    assert admin.post("/playbooks/sample/settings/delete/", {"slug": "oops"}).status_code == 422
    admin.post("/playbooks/sample/settings/delete/", {"slug": "sample"})
    assert not Playbook.objects.exists()


@pytest.mark.parametrize(
    "path", ["", "inbox/", "entries/", "entries/str-00001/", "runs/", "runs/first/", "releases/"]
)
def test_a_page_costs_no_more_queries_for_more_rows(web, playbook, path):
    def grow(label, **fields):
        entry = add_entry(playbook, f"Entry {label}.")
        run = report(playbook, serve=True, success=False, **fields)
        evidence.record_verdicts(run, {"str-00001": ("helpful", "It did.")})
        decisions.change_now(
            playbook, Draft("revise", ["str-00001"], content=f"Now {label}."), REVIEWER, {run: [0]}
        )
        propose(playbook, f"Lesson {label}.", runs=[run, playbook.runs.get(public_id="first")])
        return entry

    def queries():
        with CaptureQueriesContext(connection) as captured:
            assert web.get(f"{P}/{path}" if path else "/").status_code == 200
        return len(captured)

    grow("a", id="first")
    few = queries()
    for label in "bcd":
        grow(label)
    assert queries() <= few


def test_every_page_is_accessible_in_both_themes(visit):
    assert_accessible(page := visit("/"))
    sample = load_sample()
    decisions.approve(sample, [sample.deltas.get(op="merge").pk], REVIEWER)
    cards = [f"inbox/?delta={delta.pk}" for delta in sample.deltas.pending().distinct("op")]
    lists = [
        "entries/",
        "entries/del-00006/",
        "try/",
        "connect/",
        "runs/",
        f"runs/{sample.runs.filter(status='reflected').first()}/",
        "releases/",
    ]
    lists += ["problems/", f"problems/{listing.listed(sample).first().pk}/"]
    rest = ["releases/2/", "releases/compare/?from=1&to=2", "settings/", "settings/tokens/"]
    for path in ["/", *(f"/playbooks/sample/{each}" for each in (*cards, *lists, *rest))]:
        assert page.goto(path).status == 200
        assert_accessible(page)
    page.goto("/playbooks/sample/entries/del-00006/")
    page.keyboard.press("e")
    expect(page.locator("#dialog textarea")).to_be_focused()
    assert_accessible(page)


def test_a_preview_shows_pins_and_covers_the_whole_of_a_group(web, playbook):
    lead, other = propose(playbook, "Ask first.", pinned=True), propose(playbook, "First, ask.")
    playbook.deltas.update(group=lead.pk)
    preview = web.post(f"{P}/inbox/preview/", {"picked": f"d{lead.pk}"})
    assert (preview.context["seen"], preview.context["fold"]) == (f"{lead.pk}:1 {other.pk}:1", "")
    assert "always served" in preview.text
    merging = web.post(
        f"{P}/inbox/merge/editor/", {"deltas": f"{other.pk}:1 {lead.pk}:1", "at": f"d{other.pk}"}
    )
    assert merging.context["card"]["wording"]["pinned"]


def test_the_inbox_opens_on_a_delta_that_can_be_approved(web, playbook):
    entry = add_entry(playbook, "Old.")
    propose(playbook, "Overtaken.", op="revise", targets=[entry.key])
    decisions.change_now(playbook, Draft("revise", [entry.key], content="New."), REVIEWER)
    pending = propose(playbook, "Pending.")
    assert web.get(f"{P}/inbox/").context["card"]["delta"] == pending
