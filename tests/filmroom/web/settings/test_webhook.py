import json
from datetime import timedelta

import pytest
import standardwebhooks
from django.db.models import F
from django.utils import timezone
from playwright.sync_api import expect

from agents.jobs import worker
from playbooks import catalog
from playbooks.errors import Invalid
from playbooks.formats import read_playbook
from playbooks.models import Delta, Job, Playbook
from playbooks.rollout import promotions
from playbooks.transfer.imports import import_outline
from playbooks.webhooks import news, setup
from playbooks.webhooks.models import Webhook
from tests.fixtures.pages import assert_accessible, signed_in
from tests.fixtures.playbooks import ADMIN, add_entry, fresh, propose

PAGE = "/playbooks/support/settings/webhook/"


@pytest.fixture
def hook(playbook, listener):
    add_entry(playbook, "Old news.")
    propose(playbook, "Also old.")
    return setup.save(playbook, listener.url, ADMIN, site_url="https://film.example")


def wait(**time):
    """Let time pass, then sweep as a worker does."""
    ago = timedelta(**time)
    Delta.objects.update(created_at=F("created_at") - ago)
    Webhook.objects.update(
        deltas_told_at=F("deltas_told_at") - ago, releases_told_at=F("releases_told_at") - ago
    )
    Job.objects.update(run_after=timezone.now())
    news.schedule()
    worker.drain(["webhook"])


def heard(listener, hook):
    """The messages so far, as the specification's own library verifies them."""
    verifier = standardwebhooks.Webhook(hook.secret)
    return [verifier.verify(request.body, dict(request.headers)) for request in listener.received]


def test_waiting_deltas_are_announced_together_and_once(playbook, listener, hook):
    rules = "# Rules\n\n" + "".join(f"- Rule {n}.\n" for n in range(8))
    import_outline(playbook, read_playbook(rules.encode()), "AGENTS.md", ADMIN)
    wait(minutes=1)
    propose(playbook, "One more.")
    wait(minutes=10)
    [message] = heard(listener, hook)
    assert message["text"].splitlines()[0] == (
        "Support desk: 8 new deltas to review (9 in all). "
        "<https://film.example/playbooks/support/inbox/|Open the inbox>"
    )
    assert message["text"].endswith("• add: Rule 4.\n…and 3 more")
    for _ in range(2):
        wait(minutes=20)
    assert [(each["type"], each["data"]["new"]) for each in heard(listener, hook)] == [
        ("deltas.waiting", 8),
        ("deltas.waiting", 1),
    ]


def test_releases_in_quick_succession_share_a_message(playbook, listener, hook):
    for n in range(3):
        add_entry(playbook, f"Rule {n}.")
        wait(seconds=1)
    wait(minutes=1)
    assert [(each["data"]["release"], each["data"]["new"]) for each in heard(listener, hook)] == [
        (2, 1),
        (4, 2),
    ]


def test_each_move_of_production_is_announced_at_once(playbook, listener, hook):
    catalog.configure(playbook, ADMIN, staged=True)
    add_entry(playbook, "New.")
    for number, share in ((2, 0.5), (2, None), (2, None), (1, None)):
        promotions.promote(playbook, number, ADMIN, share)
    catalog.configure(playbook, ADMIN, staged=False)
    worker.drain(["webhook"])
    told = heard(listener, hook)
    assert {each["type"] for each in told} == {"production.moved"}
    assert [(each["data"]["previous"], each["data"]["release"]) for each in told] == [(1, 2), (2, 1), (1, 2)]
    assert told[1]["text"].startswith("Support desk: ada took production back to release 1, from 2.")


def test_no_move_is_announced_while_releases_are_not(playbook, listener, hook):
    setup.save(playbook, listener.url, ADMIN, site_url="", on_releases=False)
    catalog.configure(playbook, ADMIN, staged=True)
    promotions.promote(playbook, 0, ADMIN)
    wait(minutes=1)
    assert not listener.received


def test_a_release_is_said_to_be_in_staging_only_if_production_lacks_it(playbook, listener, hook):
    add_entry(playbook, "Live.")
    catalog.configure(playbook, ADMIN, staged=True)
    wait(minutes=1)
    add_entry(playbook, "Staged.")
    wait(minutes=2)
    assert [each["data"]["stage"] for each in heard(listener, hook)] == ["production", "staging"]


def test_a_lessons_text_pings_nobody_and_makes_no_link(playbook, listener, hook):
    text = "<!channel> @here <https://a.example|b> &\n[c](d)"
    propose(playbook, text)
    wait(minutes=1)
    [message] = heard(listener, hook)
    line = message["text"].splitlines()[1]
    assert (
        line.replace("\u2060", "") == "• add: &lt;!channel&gt; @here &lt;https://a.example|b&gt; &amp; [c](d)"
    )
    assert "@here" not in line and "](" not in line
    assert message["data"]["deltas"][0]["title"] == " ".join(text.split())


def test_a_passing_failure_is_tried_again_under_the_same_id(playbook, listener, hook):
    listener.answer = lambda request: (503, b"busy") if len(listener.received) < 3 else (200, b"ok")
    add_entry(playbook, "New.")
    wait(seconds=1)
    assert (fresh(hook).worked, hook.result) == (
        False,
        "127.0.0.1 answered 503: busy It will be tried again.",
    )
    for _ in range(3):
        wait(seconds=1)
    assert len(heard(listener, hook)) == 3 and fresh(hook).worked
    assert len({request.headers["webhook-id"] for request in listener.received}) == 1


def test_a_refusal_is_shown_and_not_tried_again(playbook, listener, hook, web):
    listener.answer = lambda request: (404, b"no_service")
    add_entry(playbook, "New.")
    wait(seconds=1)
    wait(seconds=1)
    assert len(listener.received) == 1 and "answered 404: no_service" in web.get(PAGE).text


def test_a_private_copy_announces_nothing(playbook, listener, hook):
    copy = Playbook.objects.create(slug="trial", name="Trial", parent=playbook)
    with pytest.raises(Invalid, match="private copy"):
        setup.save(copy, listener.url, ADMIN, site_url="")
    Webhook.objects.create(playbook=copy, url=listener.url, secret=hook.secret)
    add_entry(copy, "Learned in private.")
    propose(copy, "Proposed in private.")
    wait(hours=1)
    assert not listener.received


def test_only_an_admin_sets_it_and_only_to_an_allowed_address(playbook, listener, web, settings):
    form = {"url": listener.url, "quiet_minutes": 5, "on_deltas": "on"}
    reviewer = signed_in("rui", "reviewer")
    assert reviewer.get(PAGE).status_code == 403
    for action in ("save", "test", "secret", "remove"):
        assert reviewer.post(f"{PAGE}{action}/", form).status_code == 403
    web.post(f"{PAGE}save/", form)
    settings.FILMROOM_ALLOW_PRIVATE_URLS = False
    assert web.post(f"{PAGE}save/", form).status_code == 422
    assert "FILMROOM_ALLOW_PRIVATE_URLS" in web.post(f"{PAGE}test/").text and not listener.received
    secret = Webhook.objects.get().secret
    web.post(f"{PAGE}secret/")
    assert Webhook.objects.get().secret != secret
    web.post(f"{PAGE}remove/")
    assert not Webhook.objects.exists()


def test_an_admin_sets_it_up_and_tests_it_in_a_browser(visit, playbook, listener):
    page = visit(PAGE)
    page.get_by_label("Address").fill(listener.url)
    page.get_by_label("Announce new releases").uncheck()
    page.get_by_role("button", name="Save").click()
    page.get_by_role("button", name="Send a test").click()
    expect(page.get_by_text("answered 200")).to_be_visible()
    assert_accessible(page)
    assert json.loads(listener.received[0].body)["type"] == "webhook.test"
    assert Webhook.objects.values_list("on_deltas", "on_releases").get() == (True, False)
