from importlib import import_module

import pytest
from django.apps import apps

from agents.experiments import promotion
from filmroom.accounts import people, tokens
from filmroom.accounts.access import Access
from filmroom.accounts.models import Token
from playbooks import catalog
from playbooks.actors import OPERATOR
from playbooks.errors import Forbidden
from playbooks.review import decisions, edits, merges, proposals
from playbooks.review.drafts import Draft
from tests.fixtures.experiments import conduct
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


def test_a_delta_belongs_to_everyone_who_reworded_it(playbook, cast):
    delta = propose(playbook, "Refund soon.")
    for name, lesson in (("ada's", "Refund at once."), ("rui", "Refund today.")):
        proposals.edit(playbook, delta.pk, Draft("", content=lesson), cast[name])
    for name in ("ada", "rui"):
        with pytest.raises(Forbidden, match="reworded delta"):
            decisions.approve(playbook, [delta.pk], cast[name])
    assert decisions.approve(playbook, [delta.pk], cast["sam"]).number == 1


def test_rewording_and_approving_in_one_step_saves_the_wording_for_someone_else(playbook, cast):
    delta = propose(playbook, "Refund soon.")
    assert not edits.save_and_approve(
        playbook, delta.pk, Draft("", content="Refund now."), cast["ada"], 1, {}
    )
    delta.refresh_from_db()
    assert (delta.status, delta.content) == ("pending", "Refund now.")
    untouched = Draft("", content="Refund now.")
    assert edits.save_and_approve(playbook, delta.pk, untouched, cast["rui"], 2, {}).number == 1


@pytest.mark.slow
def test_what_an_experiment_learned_belongs_to_whoever_sent_it(playbook, cast, desk):
    batch = promotion.send_to_review(conduct(playbook, desk, "offline"), cast["ada"])
    ids = list(batch.deltas.values_list("pk", flat=True))
    with pytest.raises(Forbidden, match="You sent delta"):
        decisions.approve(playbook, ids, cast["ada"])
    assert decisions.approve(playbook, ids, cast["rui"]).number == 1


def person_actor(playbook, name):
    return Access.of_user(people.get_user(name)).actor(playbook)


def token_actor(playbook, name, maker):
    return Access.of_token(tokens.authenticate(tokens.create_token(name, "reviewer", maker))).actor(playbook)


def test_tokens_with_one_name_are_different_authors(playbook, cast):
    ruis = token_actor(playbook, "ada's", cast["rui"])
    assert (cast["ada's"].name, ruis.name) == ("token ada's", "token ada's #2")
    delta = write(playbook, ruis)
    with pytest.raises(Forbidden, match="someone else"):
        decisions.approve(playbook, [delta.pk], person_actor(playbook, "rui"))
    assert decisions.approve(playbook, [delta.pk], person_actor(playbook, "ada")).number == 1


def test_what_was_written_under_a_shared_name_before_the_upgrade_belongs_to_all_who_had_it(playbook, cast):
    delta = write(playbook, token_actor(playbook, "ci", cast["ada"]))
    token_actor(playbook, "ci", cast["rui"])
    import_module("filmroom.accounts.migrations.0004_token_labels").label_tokens(apps, None)
    assert sorted(Token.objects.filter(name="ci").values_list("label", flat=True)) == ["ci #1", "ci #2"]
    for name in ("ada", "rui"):
        with pytest.raises(Forbidden, match="as token ci"):
            decisions.approve(playbook, [delta.pk], person_actor(playbook, name))
    assert token_actor(playbook, "ci", cast["sam"]).name == "token ci #3"
