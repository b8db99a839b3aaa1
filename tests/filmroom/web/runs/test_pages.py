from playbooks.models import Run, Transcript
from tests.fixtures.playbooks import report


def test_retrying_a_run_whose_messages_are_gone_says_why_it_cannot(web, playbook):
    kept, expired = report(playbook, "Kept", id="kept"), report(playbook, "Expired", id="expired")
    playbook.runs.update(status=Run.Status.SKIPPED)
    Transcript.objects.filter(run=expired).delete()
    refused = web.post("/playbooks/support/retry/", {"runs": "expired", "stay": 1})
    assert (refused.status_code, "have been deleted" in refused.text) == (409, True)
    assert web.post("/playbooks/support/retry/", {"runs": "kept", "stay": 1}).url.endswith("/runs/kept/")
    assert list(playbook.runs.filter(status=Run.Status.QUEUED)) == [kept]
