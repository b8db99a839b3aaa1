from datetime import timedelta

from django.db.models import F

from playbooks import catalog
from playbooks.insight import effects
from playbooks.models import COUNTERS, Context, Entry, Run, Transcript
from playbooks.review import counters
from playbooks.runs import retention
from playbooks.serving import context
from tests.fixtures.playbooks import ADMIN, add_entry, fresh, report


def pass_days(days):
    for table in (Run, Context):
        table.objects.update(created_at=F("created_at") - timedelta(days))


def test_old_transcripts_and_contexts_go_while_counters_and_effects_stay(playbook, web, monkeypatch):
    monkeypatch.setattr(retention, "AT_ONCE", 7)
    catalog.configure(playbook, ADMIN, withhold_rate=0.5, reflect=False)
    entry = add_entry(playbook, "Look the order up first.")
    old = [report(playbook, serve=True, success=n % 3 > 0, cited=[entry.key]) for n in range(30)]
    elsewhere = report(catalog.create_playbook("billing", ADMIN), serve=True)
    pass_days(8)
    recent = report(playbook, serve=True)

    def figures():
        counters.recount(playbook, [entry.pk])
        effects.measure(playbook)
        return Entry.objects.values(*COUNTERS, "effect").get()

    before = figures()
    assert before["effect"]
    web.post("/playbooks/support/settings/save/", {"retention_days": "7"})
    assert retention.expire(fresh(playbook)) == {"transcripts": 30, "contexts": 30}
    assert {transcript.run for transcript in Transcript.objects.all()} == {recent, elsewhere}
    assert figures() == before
    assert "messages have been deleted" in web.get(f"/playbooks/support/runs/{old[0]}/").text
    assert retention.expire(playbook) == {"transcripts": 0, "contexts": 0}


def test_upkeep_expires_contexts_that_no_run_used_even_without_retention(playbook, api, run_jobs):
    used = report(playbook, serve=True).context
    context.serve_without_gate(playbook, "Never reported")
    pass_days(31)
    recent = context.serve_without_gate(playbook, "Still at work").record
    api.post("upkeep")
    run_jobs("upkeep")
    assert (set(Context.objects.all()), Transcript.objects.count()) == ({used, recent}, 1)


def test_a_run_that_was_never_read_expires_too_and_says_so(playbook, model, run_jobs):
    run = report(catalog.configure(playbook, ADMIN, retention_days=1))
    pass_days(2)
    retention.expire(playbook)
    run_jobs("reflect")
    assert (fresh(run).status, run.error, model.asked("reflector")) == ("skipped", retention.UNREAD, [])


def test_an_enormous_retention_keeps_everything(playbook):
    report(catalog.configure(playbook, ADMIN, retention_days=2_000_000_000))
    assert retention.expire(playbook)["transcripts"] == 0
