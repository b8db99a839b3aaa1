from datetime import timedelta
from random import Random

import pytest
from bs4 import BeautifulSoup
from django.db.models import Sum
from django.utils import timezone

from agents.gate.fields.models import Filtering
from agents.models import ModelCall
from agents.replays.reports import report_of
from filmroom import sample
from filmroom.accounts.invitations import first_admin_path
from filmroom.sample import conversations, load_sample, script
from playbooks import catalog, jobs
from playbooks.errors import Conflict
from playbooks.models import Playbook
from playbooks.problems import listing
from playbooks.review import decisions
from playbooks.serving import stages
from tests.fixtures.database import row_counts
from tests.fixtures.pages import signed_in
from tests.fixtures.playbooks import ADMIN, REVIEWER, fresh, report

WHOLE_MONTH = sample.CONVERSATIONS  # Read before a fixture shrinks it.
P = "/playbooks/sample"


@pytest.mark.parametrize("scenario", script.scenarios(), ids=lambda scenario: scenario.name)
def test_a_scenario_is_seeded_varied_and_leaves_no_blank(scenario):
    talks = [conversations.act_out(scenario, "", Random(seed)) for seed in range(30)]
    assert talks[0] == conversations.act_out(scenario, "", Random(0))
    assert len({talk.messages[1]["content"] for talk in talks}) > 10
    for talk in talks:
        assert talk.messages[talk.fork]["role"] == "assistant"
        said = [each["content"] for each in talk.messages if each["role"] != "tool"]
        assert not set("<>|{}") & set("".join([talk.title, talk.account, *said]))


@pytest.mark.slow
def test_the_rules_find_the_months_story_in_its_runs(db):
    playbook = load_sample(conversations=WHOLE_MONTH)
    assert playbook.runs.filter(cost__gt=0, seconds__gt=0).count() > 1000
    assert playbook.runs.filter(started_at__lt=timezone.now() - timedelta(days=29)).exists()
    problems = list(listing.listed(playbook))
    assert {each.cause for each in problems} == {"agent", "tool", "policy", "user"}
    assert {each.status for each in problems} == {"open", "fixing", "fixed", "returned", "ignored"}
    assert [each.title[:20] for each in problems if each.is_fix_measured] == ["Turns customers away"]
    measured = playbook.entries.filter(effect_verdict__in=["helps", "hurts"])
    assert dict(measured.values_list("key", "effect_verdict")) == {"ref-00005": "helps", "str-00003": "hurts"}
    assert Filtering.objects.aggregate(saved=Sum("dropped_tokens"))["saved"] > 10_000
    assert playbook.release == playbook.production + 1
    replayed = {each.deltas.get().detail.get("sample"): report_of(each) for each in playbook.replays.all()}
    assert (replayed["window"].tone, replayed["lenient"].tone) == ("ok", "bad")
    assert all(each.replay.is_sample and each.replay.status == "done" for each in replayed.values())
    assert set(playbook.deltas.pending().values_list("op", flat=True)) == {"add", "revise", "merge", "remove"}
    removed = playbook.deltas.pending().filter(op="remove").values_list("targets", flat=True)
    assert sorted(removed) == [["pay-00017"], ["str-00003"]]  # One is never used, and the other hurts.
    overview = signed_in("ada", "admin").get(f"{P}/").context
    assert overview["better"]["progress"].verdict == "better"
    assert [problem is None for _, problem in overview["last"]["measures"]].count(True) == 1


@pytest.mark.slow
def test_too_few_runs_prove_nothing_and_no_model_is_asked_unbidden(db, model, run_jobs):
    playbook = load_sample()
    assert not playbook.entries.filter(effect_verdict__in=["helps", "hurts"]).exists()
    assert not any(each.is_fix_measured for each in listing.listed(playbook))
    decisions.approve(playbook, [playbook.deltas.get(detail__sample="download").pk], REVIEWER)
    jobs.enqueue("upkeep", playbook)
    run_jobs()
    assert set(playbook.jobs.values_list("status", flat=True)) == {"done"}
    assert model.requests == []


@pytest.mark.slow
def test_a_newcomer_opens_on_the_sample_which_asks_for_no_key_and_says_what_it_would_cost(db, client):
    playbook = load_sample()
    page = client.post(first_admin_path(), {"username": "ada", "password": "plum kettle 42"}, follow=True)
    assert page.request["PATH_INFO"] == f"{P}/"
    assert page.context["cost"]["own"]["dollars"] > 0
    assert "The sample called none." in page.text
    assert not ModelCall.objects.exists()
    assert "No model is configured" not in client.get("/").text

    ModelCall.objects.create(playbook=playbook, role="judge", cost=2)
    assert client.get(f"{P}/").context["cost"]["own"]["dollars"] == 2
    catalog.create_playbook("own", ADMIN)
    assert "No model is configured" in client.get("/").text


@pytest.mark.slow
def test_the_tour_takes_a_fix_to_production_and_the_sample_is_removed_whole(db):
    admin = signed_in("ada", "admin")
    before = row_counts()
    assert "Load the sample" in admin.get("/").text
    stops = admin.post("/sample/", follow=True).context["tour"]()["stops"]
    playbook = load_sample()
    assert Playbook.objects.count() == 1
    for address in [stop.href for stop in stops] + [f"{P}/runs/", f"{P}/settings/"]:
        page = admin.get(address).text
        assert "A model-written sample." in page
        assert "Runs wait to be reflected on" not in page
    assert not any(stop.is_done for stop in stops)

    fix = playbook.deltas.get(detail__sample=script.TOUR_FIX)
    hint = BeautifulSoup(admin.get(f"{P}/inbox/").text, "html.parser").select_one(".tour-note .tour-path")
    assert hint.a["href"] == f"{P}/inbox/?delta={fix.pk}"  # The inbox may be showing any other card.
    admin.post(f"{P}/inbox/decide/", {"action": "approve", "deltas": f"{fix.pk}:1"})
    with pytest.raises(Conflict, match=r"^“A customer wants to return a book” .* was already approved"):
        decisions.approve(playbook, [fix.pk], REVIEWER)
    released = admin.get(f"{P}/releases/{fresh(playbook).release}/").text
    assert "Revised “A customer wants to return a book”" in released
    assert "Refuses returns of pre-orders" in released
    shown = admin.get(f"{P}/rollout/").context
    admin.post(f"{P}/rollout/promote/", {"release": shown["number"], "saw": shown["state"]})
    playbook.refresh_from_db()
    assert "30 days of delivery" in stages.snapshot_of(playbook, stages.resolve(playbook)).text
    stops = admin.get(f"{P}/").context["tour"]()["stops"]
    assert [stop.label for stop in stops if stop.is_done] == ["Review a fix", "Promote"]

    warning = "deletes the runs that you added"
    assert warning not in admin.get(f"{P}/").text
    report(playbook)
    assert warning in admin.get(f"{P}/").text
    admin.cookies["tour"] = "hidden"
    assert 'class="tour dismissed"' in admin.get(f"{P}/").text

    admin.post(f"{P}/settings/delete/", {"slug": "sample"})
    assert {name for name, count in row_counts().items() if count != before[name]} == {"playbooks_event"}
