import pytest

from filmroom.accounts import people, tokens
from filmroom.accounts.access import Access
from playbooks import catalog
from playbooks.actors import OPERATOR
from playbooks.errors import Forbidden
from playbooks.review import decisions, merges, proposals
from playbooks.review.drafts import Draft
from tests.fixtures.pages import PASSWORD
from tests.fixtures.playbooks import propose


@pytest.fixture
def cast(playbook):
    catalog.configure(playbook, OPERATOR, forbid_self_approval=True)
    users = {name: people.create_user(name, PASSWORD, "admin", OPERATOR) for name in ("ada", "rui", "sam")}
    ada = Access.of_user(users["ada"]).actor(playbook)
    makers = {"ada's": ada, "ada's other": ada, "bot": OPERATOR, "script": OPERATOR}
    secrets = {name: tokens.create_token(name, "reviewer", maker) for name, maker in makers.items()}
    accesses = {name: Access.of_user(user) for name, user in users.items()}
    accesses |= {name: Access.of_token(tokens.authenticate(secret)) for name, secret in secrets.items()}
    return {name: access.actor(playbook) for name, access in accesses.items()}


def write(playbook, actor):
    return proposals.propose(playbook, Draft("add", content="Refund at once."), actor, "person")


@pytest.mark.parametrize(
    ("author", "same", "other"),
    [
        ("ada", "ada's", "rui"),
        ("ada's", "ada", "rui"),
        ("ada's", "ada's other", "bot"),
        ("bot", "bot", "script"),
    ],
)
def test_a_token_counts_as_the_person_who_made_it(playbook, cast, author, same, other):
    delta = write(playbook, cast[author])
    with pytest.raises(Forbidden, match="someone else"):
        decisions.approve(playbook, [delta.pk], cast[same])
    assert decisions.approve(playbook, [delta.pk], cast[other]).number == 1


def test_a_merge_keeps_the_authors_of_its_parts(playbook, cast):
    product = write(playbook, cast["ada's"])
    for lesson in ("Refund quickly.", "Refund soon."):
        ids = [product.pk, propose(playbook, lesson).pk]
        product = merges.merge(playbook, ids, Draft("", content="Refund at once."), cast["rui"])
    for name in ("ada", "rui"):
        with pytest.raises(Forbidden, match="someone else"):
            decisions.approve(playbook, [product.pk], cast[name])
    assert decisions.approve(playbook, [product.pk], cast["sam"]).number == 1
