"""What pages say when learning stalls, fails or spends unchecked, and that they stop saying it afterwards."""

import pytest
from django.utils import timezone

from agents import llm
from agents.jobs.worker import drain
from agents.models import ModelPause
from playbooks import catalog, jobs
from playbooks.insight import health
from playbooks.models import Job
from tests.fixtures.model import Status
from tests.fixtures.pages import signed_in
from tests.fixtures.playbooks import ADMIN, fresh, report
from tests.fixtures.replies import LESSON, fault, findings

P = "/playbooks/support"
PRICE = {"model": "openai:stand-in", "input": "10000", "output": "0"}


def test_every_page_tells_of_a_pause_until_it_ends(web, playbook, model, run_jobs):
    model.script("reflector", Status(401, "wrong key"), findings())
    report(playbook)
    drain(["reflect"])
    ModelPause.objects.update(until=timezone.now())  # Between two tries, the banner must not flicker.
    pages = ["/", "/site/people/", f"{P}/", f"{P}/inbox/", f"{P}/runs/", f"{P}/settings/"]
    for page in pages:
        text = web.get(page, follow=True).text
        assert ("A model is paused" in text, "Nothing to review" in text) == (True, False), page
    assert "1 waiting run" in web.get(f"{P}/inbox/").text
    assert "Nothing waits" not in web.get(f"{P}/", follow=True).text
    run_jobs("reflect")
    text = web.get(f"{P}/inbox/").text
    assert ("is paused" in text, "Nothing to review" in text) == (False, True)


def test_a_pause_is_told_only_to_people_whose_playbooks_use_the_model(web, playbook, model):
    other = catalog.create_playbook("other", ADMIN)
    catalog.configure(other, ADMIN, models={"judge": "openai:theirs"})
    ModelPause.objects.create(model="openai:theirs", cause="<b>No</b> credit.", until=timezone.now())
    assert "&lt;b&gt;No&lt;/b&gt; credit." in web.get("/").text
    assert "is paused" not in signed_in("bob", "viewer", playbook).get("/").text


def test_a_cap_says_that_it_needs_a_price_and_holds_once_it_has_one(web, playbook, model):
    model.use("openai")
    model.always("reflector", findings())
    report(playbook)
    drain(["reflect"])
    assert "does nothing" not in web.get(f"{P}/settings/").text
    saved = web.post(f"{P}/settings/save/", {"daily_cap": "1"})
    assert "cap does nothing for openai:stand-in" in saved.text
    assert signed_in("bob", "admin", playbook).post(f"{P}/settings/price/", PRICE).status_code == 403
    for wrong in ("-1", "nan", "inf", "", "cheap"):
        assert web.post(f"{P}/settings/price/", PRICE | {"input": wrong}).status_code == 422
    assert llm.why_waiting(fresh(playbook)) == ""
    assert "does nothing" not in web.post(f"{P}/settings/price/", PRICE).text
    assert float(llm.spent_today()) == pytest.approx(playbook.model_calls.get().input_tokens / 100)
    report(playbook, "Another task")
    drain(["reflect"])
    assert (len(model.requests), "cap of $1.00 is reached" in llm.why_waiting(fresh(playbook))) == (1, True)


@pytest.mark.parametrize("role", ["grouper", "curator"])
def test_a_failed_call_shows_its_cause_and_a_retry_which_clears_the_failed_jobs(
    web, playbook, team, model, role
):
    model.script(role, Status(400, "unknown field"))
    run = team.fail()
    page = web.get(f"{P}/runs/{run.public_id}/").text
    assert ("unknown field" in page, ">Retry</button>" in page) == (True, True)
    assert health.work(playbook, playbook.created_at)["failed"] == 1
    model.script("reflector", findings({**LESSON, "fault": 1}, faults=[fault()]))
    web.post(f"{P}/retry/", {"runs": run.public_id})
    team.learn()
    work = health.work(playbook, playbook.created_at)
    assert (fresh(run).status, work["failed"], work["causes"]) == ("reflected", 0, [])


def test_a_failed_job_counts_until_the_same_work_succeeds(playbook, run_jobs):
    for kind in ("embed", "upkeep"):
        Job.objects.create(playbook=playbook, kind=kind, status="failed", error="Broken.")
    jobs.enqueue("embed", playbook)
    run_jobs("embed")
    assert [cause["kind"] for cause in health.work(playbook, playbook.created_at)["causes"]] == ["upkeep"]
