import pytest
from django.contrib.auth.models import User

from playbooks import catalog
from playbooks.review import decisions
from playbooks.review.drafts import Draft
from tests.fixtures.pages import signed_in
from tests.fixtures.playbooks import ADMIN, add_entry, fresh

P = "/playbooks/support/edit/copy/"


@pytest.fixture
def sales(playbook):
    other = catalog.create_playbook("sales", ADMIN, name="Sales floor")
    add_entry(other, "Quote in euros.")
    return other


def send(client, *entries, to="sales"):
    revisions = " ".join(str(entry.revision_id) for entry in entries)
    return client.post(P + "send/", {"revisions": revisions, "to_playbook": to})


def test_copies_wait_there_get_new_keys_and_are_not_made_twice(playbook, sales, web):
    rule = add_entry(playbook, "Refund twice.", section="Never", summary="Refunds", pinned=True)
    other = add_entry(playbook, "Greet by name.")
    assert send(web, rule).status_code == 302
    assert (fresh(sales).entry_count, send(web, rule).status_code) == (1, 409)
    send(web, rule, other)
    decisions.approve(sales, [delta.pk for delta in sales.deltas.pending()], ADMIN)
    _, *made = sales.entries.order_by("pk")
    assert [each.current.wording() for each in made] == [rule.current.wording(), other.current.wording()]
    assert [each.key[-1] for each in made] == ["2", "3"]
    assert send(web, rule, other).status_code == 409


@pytest.mark.parametrize(
    ("here", "there", "status"),
    [
        ("reviewer", None, 404),
        ("admin", "viewer", 403),
        ("viewer", "admin", 403),
        ("reviewer", "reviewer", 302),
    ],
)
def test_it_takes_the_right_to_review_in_both(playbook, sales, here, there, status):
    entry = add_entry(playbook, "Greet by name.")
    client = signed_in("rui", here, playbook)
    if there:
        User.objects.get(username="rui").memberships.create(playbook=sales, role=there)
    assert ('value="sales"' in client.get(P, {"keys": entry.key}).text) == (status == 302)
    assert send(client, entry).status_code == status
    assert sales.deltas.pending().count() == (status == 302)


def test_only_a_wording_that_is_still_live_in_this_playbook_is_copied(playbook, sales, web):
    entry = add_entry(playbook, "Greet by name.")
    assert send(web, entry, to="support").status_code == 422
    decisions.change_now(playbook, Draft("revise", [entry.key], content="Greet warmly."), ADMIN)
    for wrong in (entry, sales.entries.get()):
        assert "after you saw it" in send(web, wrong).text
    assert not sales.deltas.pending().exists()
