"""An import changes only what its own file has changed. The examples are model-written."""

import pytest

from playbooks import catalog
from playbooks.formats import read_playbook
from playbooks.review import decisions, proposals, releases, similarity, undo
from playbooks.review.drafts import Draft
from playbooks.transfer import exports, imports, plans
from playbooks.transfer.plans import Options
from tests.fixtures.playbooks import ADMIN, add_entry, fresh

REFUND = "Refund within 5 days of the order, to the card."
RULES = f"# Rules\n- {REFUND}\n- Greet by name.\n- Sign off.\n"
EXPORTS = ["ace", "markdown", "skills", "json"]


@pytest.fixture(autouse=True)
def without_vectors(monkeypatch):
    """Making them would take most of these tests' time."""
    monkeypatch.setattr(similarity, "embed_wording", lambda wording: None)


def load(playbook, text, name="AGENTS.md", approve=True, **options):
    """Imports a file, and checks that the preview said what then happened."""
    outline = read_playbook(text if isinstance(text, bytes) else text.encode(), name)
    shown = plans.plan_import(fresh(playbook), outline, name, Options(**options))
    imported = imports.import_outline(
        playbook, outline, name, ADMIN, approve=approve, confirm=True, options=Options(**options)
    )
    saved = imported.batch.deltas.order_by("pk") if imported.batch else []
    assert [(d.op, d.wording()) for d in saved] == [(d.op, d.wording()) for d in shown.deltas]
    return imported.plan


def live(playbook):
    return [entry.revision.content for entry in playbook.entries.live().order_by("pk")]


def change(playbook, op, *positions, **wording):
    keys = list(playbook.entries.order_by("pk").values_list("key", flat=True))
    decisions.change_now(playbook, Draft(op, [keys[n] for n in positions], **wording), ADMIN, confirm=True)


def export(playbook, format):
    return exports.export(fresh(playbook), format).data


def as_by_the_first_version(playbook):
    playbook.batches.update(source="", matches=[])
    playbook.deltas.update(detail={})


@pytest.mark.parametrize("is_old", [False, True])
def test_an_unchanged_file_undoes_nothing_that_was_done_here(playbook, is_old):
    text = RULES + "- Be brief.\n- Be short.\n- Smile.\n"
    load(playbook, text)
    if is_old:
        as_by_the_first_version(playbook)
    change(playbook, "revise", 0, content="Never refund.")
    change(playbook, "remove", 1)
    change(playbook, "revise", 2, section="Closing", pinned=True)
    change(playbook, "merge", 3, 4, content="Be brief and short.")
    for _ in range(2):
        plan = load(playbook, text, path="shop/AGENTS.md")
        assert str(plan) == "1 unchanged, 5 kept"
    assert plan.warnings[0].endswith("rul-00001, rul-00002, rul-00003, rul-00004, rul-00005.")

    load(playbook, text, path="shop/AGENTS.md", overwrite=True)
    assert sorted(live(playbook)) == sorted(line[2:] for line in text.splitlines()[1:])


def test_a_file_can_change_a_rule_and_change_it_back(playbook):
    for days in ("5", "7", "5"):
        load(playbook, RULES.replace("5", days))
        assert live(playbook) == [REFUND.replace("5", days), "Greet by name.", "Sign off."]


def test_a_move_in_the_file_keeps_the_words_that_were_changed_here(playbook):
    load(playbook, RULES)
    change(playbook, "revise", 0, content="Never refund.")
    load(playbook, RULES.replace("# Rules", "# Desk"))
    assert {entry.revision.section for entry in playbook.entries.live()} == {"Desk"}
    assert live(playbook)[0] == "Never refund."


@pytest.mark.parametrize(
    ("old", "new", "status", "proposed"),
    [
        ("card", "account", "pending", "Refund within 7 days of the order, to the account."),
        ("5", "9", "stale", "Refund within 9 days of the order, to the card."),
    ],
)
def test_a_rule_changed_on_both_sides_waits_for_a_reviewer(playbook, old, new, status, proposed):
    load(playbook, RULES)
    change(playbook, "revise", 0, content=REFUND.replace("5", "7"))
    for _ in range(2):
        plan = load(playbook, RULES.replace(old, new) + "- Smile.")
        assert live(playbook) == [REFUND.replace("5", "7"), "Greet by name.", "Sign off.", "Smile."]
        [delta] = playbook.deltas.undecided()
        assert (delta.status, delta.content, plan.disputed) == (status, proposed, [delta])


def test_removing_on_one_side_and_rewording_on_the_other_waits_too(playbook):
    load(playbook, RULES + "- Smile.")
    change(playbook, "remove", 0)
    change(playbook, "revise", 1, content="Greet by surname.")
    plan = load(playbook, RULES.replace("5", "7").replace("- Greet by name.\n", "") + "- Smile.")
    assert [delta.op for delta in plan.disputed] == ["add", "remove"]
    assert live(playbook) == ["Greet by surname.", "Sign off.", "Smile."]


def test_what_a_reviewer_rejected_or_reworded_is_not_proposed_again(playbook):
    reworded, rejected, deleted = load(playbook, RULES, approve=False).deltas
    proposals.edit(playbook, reworded.pk, Draft("", content="Refund soon.", section="Money"), ADMIN)
    decisions.reject(playbook, [rejected.pk], ADMIN)
    decisions.delete(playbook, [deleted.pk], ADMIN)
    assert str(load(playbook, RULES)) == "1 to add, 2 kept"
    decisions.approve(playbook, [reworded.pk], ADMIN)
    assert str(load(playbook, RULES)) == "1 unchanged, 2 kept"
    assert live(playbook) == ["Sign off.", "Refund soon."]


def test_an_undone_import_is_pending_again_and_a_rolled_back_one_stays_back(playbook):
    load(playbook, RULES)
    undo.undo_last(playbook, ADMIN, confirm=True)
    assert str(load(playbook, RULES)) == "3 pending already"
    releases.rollback(playbook, 0, ADMIN, confirm=True)
    assert str(load(playbook, RULES)) == "3 kept"


def test_two_files_of_one_name_keep_their_own_rules_and_share_the_same(playbook):
    api, web = RULES, RULES.replace("5", "30")
    load(playbook, api, "api/CLAUDE.md")
    assert str(load(playbook, web, "web/CLAUDE.md")) == "1 to add, 2 unchanged"
    assert str(load(playbook, api.replace("- Sign off.\n", ""), "api/CLAUDE.md")) == "2 unchanged"
    assert (
        str(load(playbook, web.replace("by name", "by first name"), "web/CLAUDE.md"))
        == "1 to add, 2 unchanged"
    )
    assert live(playbook)[1:3] == ["Greet by name.", "Sign off."]
    load(playbook, web.replace("by name", "by first name").replace("- Sign off.\n", ""), "web/CLAUDE.md")
    assert "Sign off." not in live(playbook)


@pytest.mark.parametrize("approve", [True, False])
def test_one_text_under_another_heading_is_another_rule(playbook, approve):
    load(playbook, "# Never\n- Push.", "a.md", approve)
    assert str(load(playbook, "# Always\n- Push.", "b.md", approve)) == "1 to add"
    assert not playbook.deltas.filter(status="deleted").exists()


def test_an_upload_is_a_later_version_only_if_it_has_half_of_the_rules(playbook):
    load(playbook, RULES, path="api/AGENTS.md")
    plan = load(playbook, RULES.replace("5", "7"), is_upload=True)
    assert (plan.source, str(plan)) == ("api/AGENTS.md", "1 to revise, 2 unchanged")
    plan = load(playbook, f"# Rules\n- {REFUND.replace('5', '30')}", is_upload=True)
    assert (plan.source, str(plan)) == ("AGENTS.md", "1 to add")
    assert plan.warnings == ["Taken for another file, and not for a later version of: api/AGENTS.md."]
    assert str(load(playbook, f"# Rules\n- {REFUND.replace('5', '60')}", source="AGENTS.md")) == "1 to revise"


@pytest.mark.parametrize("format", EXPORTS)
def test_another_playbooks_export_replaces_nothing_and_is_known_the_next_time(playbook, format):
    other = catalog.create_playbook("sales", ADMIN)
    for each, days in ((playbook, "5"), (other, "30")):
        add_entry(each, REFUND.replace("5", days))
    plan = load(playbook, export(other, format), "")
    assert (str(plan), plan.collisions) == ("1 to add", ["str-00001"])
    change(other, "revise", 0, content=REFUND.replace("5", "60"))
    assert str(load(playbook, export(other, format), "later")) == "1 to revise"
    assert live(playbook) == [REFUND, REFUND.replace("5", "60")]


def test_a_colliding_key_from_elsewhere_replaces_nothing(playbook):
    add_entry(playbook, REFUND)
    for _ in range(2):
        load(playbook, "[str-00001] helpful=2 harmful=0 :: Offer a demo.", "sales.txt")
        assert live(playbook) == [REFUND, "Offer a demo."]


@pytest.mark.parametrize("format", EXPORTS)
def test_a_copy_that_went_its_own_way_replaces_no_later_entry(playbook, format):
    load(playbook, RULES)
    copy = catalog.create_playbook("copy", ADMIN)
    imports.import_outline(copy, read_playbook(export(playbook, "json")), "a.json", ADMIN, approve=True)
    add_entry(fresh(playbook), "Learned here.")
    add_entry(fresh(copy), "Something else.")
    assert str(load(playbook, export(copy, format), "")) == "1 to add, 3 unchanged"


@pytest.mark.parametrize("format", EXPORTS)
def test_an_earlier_export_of_its_own_reverts_nothing(playbook, format):
    load(playbook, RULES)
    file = export(playbook, format)
    change(playbook, "revise", 0, content="Never refund.")
    change(playbook, "remove", 1)
    assert str(load(playbook, file, "")) == "1 unchanged, 2 kept"


@pytest.mark.parametrize("format", ["ace", "markdown"])
def test_its_own_export_can_be_edited_again_and_again(playbook, format):
    load(playbook, RULES)
    file = export(playbook, format)
    change(playbook, "revise", 0, content="Never refund.")
    for text in ("Say hello.", "Wave."):
        load(playbook, file.replace(b"Greet by name.", text.encode()), "edited.txt")
        assert live(playbook) == ["Never refund.", text, "Sign off."]
    assert load(playbook, file.replace(b"5 days", b"9 days"), "other.txt").disputed


def test_a_restored_archive_knows_where_its_entries_came_from(playbook):
    load(playbook, RULES, "api/CLAUDE.md")
    load(playbook, RULES, "web/CLAUDE.md")
    change(playbook, "revise", 0, content="Never refund.")
    copy = catalog.create_playbook("copy", ADMIN)
    imports.import_outline(copy, read_playbook(export(playbook, "json")), "a.json", ADMIN, approve=True)
    assert str(load(copy, RULES.replace("- Sign off.\n", ""), "api/CLAUDE.md")) == "1 unchanged, 1 kept"


def test_importing_again_mends_what_the_first_version_misread(playbook):
    misread = (
        "## Never\n[nev-00001] Run the tests.\n[nev-00002] <!-- a -->\n[nev-00003] <!-- b -->\n"
        "## Git\n[git-00004] Force-push.\n## Commits\n[PROJ-1234] first."
    )
    load(playbook, misread, "CLAUDE.md.txt")
    as_by_the_first_version(playbook)
    playbook.batches.update(name="CLAUDE.md")
    playbook.deltas.exclude(key="PROJ-1234").update(key="")
    change(playbook, "revise", 3, content="Force-push to main.")
    text = "Run the tests.\n# Never\n<!-- a -->\n\n<!-- b -->\n## Git\n- Force-push.\n"
    text += "# Commits\n- [PROJ-1234] first."
    load(playbook, text, "CLAUDE.md", path="api/CLAUDE.md")
    assert [(e.revision.section, e.revision.content) for e in playbook.entries.live().order_by("pk")] == [
        ("(no heading)", "Run the tests."),
        ("Never > Git", "Force-push to main."),
        ("Commits", "[PROJ-1234] first."),
    ]
    web = text.replace("Run the tests.", "Run the linter.")
    assert "revise" not in str(load(playbook, web, "CLAUDE.md", path="web/CLAUDE.md"))


def pins(playbook):
    return [entry.revision.pinned for entry in playbook.entries.live().order_by("pk")]


@pytest.mark.parametrize("earlier", [None, {"approve": False}, {"approve": True}])
def test_pinning_reaches_new_waiting_and_live_entries_and_outlasts_a_plain_import(playbook, earlier):
    if earlier:
        load(playbook, RULES, **earlier)
    load(playbook, RULES, pin=True)
    for pin in (True, False):
        assert str(load(playbook, RULES, pin=pin)) == "3 unchanged"
    assert (pins(playbook), playbook.deltas.undecided().count()) == ([True] * 3, 0)


@pytest.mark.parametrize("pinned_first", [True, False])
def test_a_rejected_rule_stays_out_whichever_import_pins(playbook, pinned_first):
    first = load(playbook, RULES, approve=False, pin=pinned_first)
    decisions.reject(playbook, first.delta_ids[:1], ADMIN)
    load(playbook, RULES, pin=not pinned_first)
    assert live(playbook) == ["Greet by name.", "Sign off."]


def test_a_pin_that_a_person_took_off_stays_off_unless_the_file_may_win(playbook):
    load(playbook, RULES, pin=True)
    change(playbook, "revise", 0, pinned=False)
    assert len(load(playbook, RULES, pin=True).kept) == 1
    assert pins(playbook) == [False, True, True]
    load(playbook, RULES, pin=True, overwrite=True)
    assert pins(playbook) == [True] * 3


@pytest.mark.parametrize(("was_pinned", "pin"), [(True, False), (True, True), (False, False)])
def test_a_new_rule_in_pinned_policy_is_warned_of_unless_it_is_pinned_too(playbook, was_pinned, pin):
    load(playbook, RULES, pin=was_pinned)
    rewritten = RULES.replace("Sign off.", "End with your first name.")
    warnings = load(playbook, rewritten, approve=False, pin=pin).warnings
    told = "The file's earlier rules are pinned, but this import does not pin its new ones: End with your"
    assert [each[: len(told)] for each in warnings] == ([told] if was_pinned and not pin else [])


def test_pinning_more_than_the_budget_is_warned_of(playbook):
    assert load(playbook, RULES, approve=False, pin=True).warnings == []
    catalog.configure(playbook, ADMIN, token_budget=10)
    assert "of the budget of 10" in load(playbook, RULES, pin=True).warnings[0]


def test_an_archive_is_not_restored_without_the_pins_that_were_asked_for(playbook):
    load(playbook, RULES)
    other = catalog.create_playbook("other", ADMIN)
    load(other, export(playbook, "json"), "support.json", pin=True)
    assert pins(other) == [True] * 3
