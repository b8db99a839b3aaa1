from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from playbooks.formats import Item, Outline, read_playbook, write_ace
from playbooks.models import Playbook
from playbooks.review import decisions
from playbooks.review.drafts import Draft
from playbooks.transfer import exports, imports
from tests.fixtures.playbooks import ADMIN, add_entry


def load(playbook, *items, approve=True, name="file.txt"):
    outline = Outline("ace", ["Rules"], [Item(text, "Rules", key) for key, text in items], [])
    return imports.import_outline(playbook, outline, name, ADMIN, approve=approve)


def live(playbook):
    return {entry.key: entry.revision.content for entry in playbook.entries.live()}


def test_keys_are_kept_unless_used_twice_or_retired(playbook):
    load(playbook, ("a-7", "Same."), ("a-8", "Same."), ("a-8", "Twice."))
    assert live(playbook) == {"a-7": "Same.", "a-8": "Same.", "rul-00009": "Twice."}
    decisions.change_now(playbook, Draft("remove", ["a-7"]), ADMIN)
    load(playbook, ("a-7", "Back."), ("a-8", "Changed."), ("a-8", "Twice."))
    assert live(playbook) == {"a-8": "Changed.", "rul-00009": "Twice.", "rul-00010": "Back."}


def test_importing_twice_adds_nothing_whether_or_not_it_was_reviewed(playbook):
    items = [("a-1", "One."), ("", "Two."), ("", "Two.")]
    assert [len(load(playbook, *items, approve=False).plan.deltas) for _ in range(2)] == [3, 0]
    assert load(playbook, *items).release.entry_count == 3
    assert load(playbook, *items).release is None


def test_a_changed_file_proposes_only_its_differences(playbook):
    same = [("", "Run the tests."), ("", "Keep commits small.")]
    load(playbook, *same, ("", "Wrap all lines at 80 columns."), ("", "Use tabs."))
    plan = load(playbook, *same, ("", "Wrap all lines at 100 columns."), ("", "Sign it."), approve=False).plan
    assert [(delta.op, delta.content) for delta in plan.deltas] == [
        ("revise", "Wrap all lines at 100 columns."),
        ("add", "Sign it."),
        ("remove", "Use tabs."),
    ]


def test_another_file_of_the_same_name_removes_nothing(playbook):
    load(playbook, ("", "Run the tests."), ("", "Keep commits small."))
    assert load(playbook, ("", "Greet by name.")).release.entry_count == 3


def test_a_new_entry_never_takes_a_key_that_a_pending_import_wants(playbook):
    load(playbook, ("rul-00001", "Imported."), approve=False)
    assert add_entry(playbook, "Learned.").key == "rul-00002"


@pytest.mark.parametrize(
    ("name", "entries", "sections"),
    [
        ("appworld_initial.txt", 8, 8),
        ("appworld_offline_trained.txt", 318, 8),
        ("appworld_multiline.txt", 47, 8),
        ("formula_window2.txt", 28, 7),
        ("formula_window5.txt", 92, 7),
        ("factory_ceo.md", 10, 3),
    ],
)
def test_published_playbooks_survive_import_and_export(playbook, shared_data, name, entries, sections):
    given = read_playbook((shared_data / "playbooks/ace" / name).read_bytes(), name)
    imports.import_outline(playbook, given, name, ADMIN, approve=True)
    back = read_playbook(write_ace(exports.outline_of(playbook)).encode())
    assert (len(back.items), len(back.sections)) == (entries, sections)
    assert back.items == given.items


def test_others_write_while_an_import_is_planned_and_the_plan_takes_that_in(
    playbook, transactional_db, monkeypatch
):
    texts, plan_import = ["One.", "Two."], imports.plan_import

    def publish(text):
        try:
            with connection.cursor() as cursor:
                cursor.execute("SET lock_timeout = '20s'")
            add_entry(Playbook.objects.get(pk=playbook.pk), text, section="Rules")
        finally:
            connection.close()

    def plan_while_a_colleague_publishes(*arguments):
        plan = plan_import(*arguments)
        if texts:
            with ThreadPoolExecutor(1) as pool:
                pool.submit(publish, texts.pop(0)).result()
        return plan

    monkeypatch.setattr(imports, "plan_import", plan_while_a_colleague_publishes)
    assert str(load(playbook, ("", "One."), ("", "Two."), ("", "Three."))) == "1 to add, 2 unchanged"
    assert sorted(live(playbook).values()) == ["One.", "Three.", "Two."]
