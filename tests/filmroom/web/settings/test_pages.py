import pytest

from filmroom.accounts import tokens
from playbooks import catalog
from playbooks.actors import OPERATOR
from tests.fixtures.pages import signed_in
from tests.fixtures.playbooks import add_entry

P = "/playbooks/support/settings"


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ({"name": " "}, "Name: This field cannot be blank."),
        ({"token_budget": "many"}, "Most tokens: Enter a whole number."),
        ({"max_entries": "0"}, "Most entries: Ensure this value is greater than or equal to 1."),
        ({"withhold_rate": "60"}, "less than or equal to 50"),
        ({"model_reflector": "gpt"}, "anthropic:NAME or openai:NAME"),
    ],
)
def test_refused_settings_publish_no_new_order_of_sections(web, playbook, wrong, said):
    add_entry(playbook, "Greet first.", section="Tone")
    add_entry(playbook, "Check the order.", section="Refunds")
    events = playbook.events.count()
    answer = web.post(f"{P}/save/", {"sections": "Refunds\nTone", **wrong})
    playbook.refresh_from_db()
    assert (answer.status_code, said in answer.text) == (422, True)
    assert (playbook.release, playbook.sections, playbook.events.count()) == (2, ["Tone", "Refunds"], events)
    web.post(f"{P}/save/", {"sections": "Refunds\nTone", "name": "Desk"})
    playbook.refresh_from_db()
    assert (playbook.release, playbook.sections, playbook.name) == (3, ["Refunds", "Tone"], "Desk")


def test_only_a_site_admin_makes_or_revokes_a_token_that_reaches_other_playbooks(web, playbook):
    tokens.create_token("shared", "agent", OPERATOR, [playbook, catalog.create_playbook("other", OPERATOR)])
    revoke = f"{P}/tokens/{playbook.api_tokens.get().pk}/revoke/"
    local = signed_in("bob", "admin", playbook)
    wide = {"name": "wide", "role": "agent", "everywhere": "on"}
    assert (local.post(f"{P}/tokens/new/", wide).status_code, local.post(revoke).status_code) == (403, 403)
    assert [token.state for token in tokens.listed()] == ["active"]
    web.post(f"{P}/tokens/new/", wide)
    web.post(revoke)
    assert [(token.narrowed, token.state) for token in tokens.listed()] == [
        (False, "active"),
        (True, "revoked"),
    ]
