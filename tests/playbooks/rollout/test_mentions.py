"""With citations off, people learn which entries still give a key away in their own text."""

import pytest

from playbooks import catalog, formats
from playbooks.review import decisions
from playbooks.review.drafts import Draft
from playbooks.rollout import mentions, promotions
from playbooks.rollout.mentions import Mention
from tests.fixtures.playbooks import ADMIN, add_entry

FILE = (
    "## MISTAKES\n"
    "[err-00012] helpful=1 harmful=0 :: Never refund twice.\n"
    "[err-00013] helpful=0 harmful=0 :: Look the order up first, see err-00012.\n"
)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("As KEY says.", ["KEY"]),
        ("See [KEY, err-00012].", ["err-00012", "KEY"]),
        ("Invoices look like inv-00012, and orders like [ord-71234].", None),
        ("Use rows[0] and [the guide](/guide), in UTF-8 [ ].", None),
    ],
)
def test_a_key_is_one_of_the_playbooks_or_looks_like_one_in_brackets(playbook, text, named):
    key = add_entry(playbook, "Be brief.", section="Tone").key
    found = mentions.find_keys(playbook, {"text": text.replace("KEY", key)})
    assert found.get("text") == (named and [name.replace("KEY", key) for name in named])


def test_turning_citations_off_names_the_entries_and_changes_no_word(playbook, api, web):
    assert api.post("import?name=ace.txt&approve=true", FILE)["warnings"] == []
    assert b"mentions" not in web.get("/playbooks/support/settings/").content

    [warning] = api.patch("", {"citations": False})["warnings"]

    assert warning.endswith("until you reword them: err-00013.")
    page = web.get("/playbooks/support/settings/").content.decode()
    assert 'href="/playbooks/support/entries/err-00013/">Look the order up first, see err-00012.</a>' in page
    assert 'mentions <span class="key">err-00012</span>' in page
    assert "first, see err-00012." in api.post("context", {"task": "Refund order 7"})["text"]
    assert api.patch("", {"citations": True})["warnings"] == []


def test_an_import_names_them_before_and_after_it_is_approved(playbook, api):
    catalog.configure(playbook, ADMIN, citations=False)
    outline = formats.read_playbook(b"- Be brief.\n- Follow [str-00004].\n", "rules.md")
    assert mentions.warn_of_file(playbook, outline)[0].endswith("them: “Follow [str-00004].”.")
    [before] = mentions.warn_of_file(playbook, formats.read_playbook(FILE.encode(), "ace.txt"))
    assert before.endswith("them: err-00013.")
    assert api.post("import?name=ace.txt&approve=true", FILE)["warnings"] == [before]


def test_a_rewording_counts_only_once_no_customer_gets_the_old_text(playbook):
    text = "See [err-00012]."
    key = add_entry(playbook, text).key
    catalog.configure(playbook, ADMIN, citations=False, staged=True)
    assert mentions.find_served(playbook) == [Mention(key, text, ["err-00012"], awaits_promotion=False)]
    decisions.change_now(playbook, Draft("revise", [key], content="Never refund twice."), ADMIN)
    waiting = [Mention(key, text, ["err-00012"], awaits_promotion=True)]
    assert mentions.find_served(playbook) == waiting
    promotions.promote(playbook, 2, ADMIN)
    assert mentions.find_served(playbook) == []
    promotions.promote(playbook, 1, ADMIN, share=0.1)
    assert mentions.find_served(playbook) == waiting
