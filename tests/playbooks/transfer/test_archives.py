import json
from contextlib import suppress
from itertools import count

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from playbooks import catalog
from playbooks.errors import Invalid, Refused
from playbooks.formats import read_playbook
from playbooks.models import COUNTERS
from playbooks.review import counters, decisions, merges, proposals, releases, similarity, undo
from playbooks.review.drafts import Draft
from playbooks.serving.snapshots import Snapshot
from playbooks.transfer import exports
from playbooks.transfer.imports import import_outline
from playbooks.transfer.plans import Options
from tests.fixtures.playbooks import ADMIN, REVIEWER, add_entry, fresh, propose, report

SLUGS = (f"copy-{n}" for n in count())
TEXT = st.text(st.sampled_from('ab é退\n#-[]<"\\`'), max_size=12).map(lambda text: f"Do {text}.")
ACTIONS = "add add propose revise remove merge fold reject undo rollback rule comment cite import"
STEPS = st.lists(
    st.tuples(st.sampled_from(ACTIONS.split()), TEXT, st.integers(0, 7)), min_size=6, max_size=18
)


@pytest.fixture(autouse=True)
def without_vectors(monkeypatch):
    """Archives hold none, and making them would take most of these tests' time."""
    monkeypatch.setattr(similarity, "embed_wording", lambda wording: None)


def archive_of(playbook):
    return json.loads(exports.export(fresh(playbook), "json").data)


def load(document, into=None, actor=ADMIN, approve=True, options=None):
    into = into or catalog.create_playbook(next(SLUGS), ADMIN)
    outline = read_playbook(json.dumps(document).encode(), "a.json")
    return into, import_outline(into, outline, "a.json", actor, approve=approve, options=options)


def served(playbook, number=None):
    snapshot = Snapshot(playbook, fresh(playbook).release if number is None else number)
    return snapshot.text, list(snapshot.field_rules.values())


def counts(playbook):
    return list(playbook.entries.order_by("key").values_list("key", *COUNTERS))


def act(playbook, action, text, n):
    keys = list(playbook.entries.live().order_by("pk").values_list("key", flat=True)) or ["none"]
    pending = list(playbook.deltas.pending().order_by("pk").values_list("pk", flat=True)) or [0]
    key, other = keys[n % len(keys)], keys[(n + 1) % len(keys)]
    now = {
        "add": Draft(
            "add", content=text, section=f"S{n % 3}", pinned=n == 7, kind=["rule", "document"][n % 2]
        ),
        "revise": Draft("revise", [key], content=text, summary=text),
        "remove": Draft("remove", [key]),
        "merge": Draft("merge", [key, other], content=text),
        "rule": Draft("field_rule", tool="orders", paths=[f"$.f{n}"], action="drop"),
    }
    if action in now:
        return decisions.change_now(playbook, now[action], ADMIN, confirm=True)
    outline = read_playbook(f"## Old\n[old-{n}] helpful={n} harmful=1 :: {text}".encode())
    return {
        "propose": lambda: [propose(playbook, text), propose(playbook, text, op="revise", targets=[key])],
        "fold": lambda: merges.merge(playbook, pending[:2], Draft("", content=text), ADMIN),
        "reject": lambda: decisions.reject(playbook, pending[:1], ADMIN, text),
        "undo": lambda: undo.undo_last(playbook, ADMIN, confirm=True),
        "rollback": lambda: releases.rollback(playbook, n, ADMIN, confirm=True),
        "comment": lambda: proposals.comment(proposals.get_delta(playbook, pending[0]), text, ADMIN),
        # One run each, since an archive credits a run that merged entries shared to only one of them.
        "cite": lambda: [report(playbook, cited=[one]) for one in (key, other)],
        "import": lambda: import_outline(playbook, outline, "old.txt", ADMIN, approve=bool(n % 2)),
    }[action]()


@settings(max_examples=8, suppress_health_check=list(HealthCheck))
@given(STEPS)
@pytest.mark.slow
def test_any_history_comes_back_whole_and_carries_on_alike(db, steps):
    source = catalog.create_playbook(next(SLUGS), ADMIN, name="Desk", token_budget=999, guidance="Be brief.")
    for step in [("add", "Do first.", 0), ("add", "Do second.", 1), *steps]:
        with suppress(Refused):
            act(fresh(source), *step)
    document = archive_of(source)
    copy, imported = load(document)
    assert imported.restored
    assert archive_of(copy) == document | {"slug": copy.slug}
    sizes = ("number", "tokens", "entry_count")
    assert set(copy.releases.values_list(*sizes)) == set(source.releases.values_list(*sizes))
    for number in range(source.release + 1):
        assert served(copy, number) == served(source, number)
    assert counts(copy) == counts(source)

    for step in [("undo", "", 0), ("rollback", "", 2), ("add", "Do last.", 0)]:
        for playbook in (source, copy):
            with suppress(Refused):
                act(fresh(playbook), *step)
            counters.recount(playbook, list(playbook.entries.values_list("pk", flat=True)))
        assert (served(copy), counts(copy)) == (served(source), counts(source))


@pytest.fixture
def document(playbook):
    first = add_entry(playbook, "Check the order.", pinned=True, summary="Refunds")
    add_entry(playbook, "Ask first.")
    act(playbook, "rule", "", 0)
    report(playbook, cited=[first.key])
    proposals.comment(propose(playbook, "Still waiting."), "Is it?", ADMIN)
    return archive_of(playbook)


def test_the_settings_for_finding_problems_travel_in_an_archive(playbook):
    wanted = catalog.SUGGESTED | {"success_means": "The refund is right."}
    add_entry(playbook, "Ask first.")
    copy, _ = load(archive_of(catalog.configure(playbook, ADMIN, **wanted)))
    assert {name: getattr(fresh(copy), name) for name in wanted} == wanted


def test_without_approval_an_archive_only_proposes_its_live_state(playbook, document):
    copy, imported = load(document, approve=False)
    assert str(imported) == "2 to add, 1 field rule to add" and "with approval" in imported.note
    assert served(copy) == ("", [])
    decisions.approve(copy, [delta.pk for delta in imported.plan.deltas], ADMIN)
    assert served(copy) == served(playbook)
    assert counts(copy)[1:] == counts(playbook)[1:]


def test_restoring_clears_what_the_same_archive_had_proposed(document):
    copy, _ = load(document, approve=False)
    assert load(document, copy)[1].restored
    [waiting] = copy.deltas.pending()
    assert (waiting.content, waiting.comments.get().text) == ("Still waiting.", "Is it?")


def test_a_playbook_with_history_takes_only_the_differences(playbook, document):
    assert str(load(document, playbook)[1]) == "3 unchanged"
    decisions.change_now(playbook, Draft("revise", ["str-00002"], pinned=True), ADMIN)
    assert str(load(document, playbook)[1]) == "2 unchanged, 1 kept"
    imported = load(document, playbook, options=Options(overwrite=True))[1]
    assert (str(imported), imported.release.number) == ("1 to revise, 2 unchanged", 5)
    assert "releases of its own" in imported.note and served(playbook) == served(playbook, 3)


def test_a_reviewer_cannot_bring_in_settings_or_history(document):
    document["settings"]["token_budget"] = 5
    copy, imported = load(document, actor=REVIEWER)
    assert (imported.restored, fresh(copy).release, copy.token_budget) == (False, 1, 32_000)


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ("version", 2, "upgrade Filmroom"),
        ("entries.0.key", "a/b", "entries.0.key"),
        ("entries.1.key", "str-00001", "same key"),
        ("revisions.0.id", 9, "not numbered"),
        ("revisions.2.rule.paths", ["$["], "not a JSONPath"),
        ("releases.0.changes.0.revision", 9, "revision 9"),
        ("releases.0.changes.0.revision", 2, "another entry's revision"),
        ("releases.0.changes.0.merged_into", "str-00001", "merged into itself"),
        ("releases.1.sections", [], "does not list the section"),
        ("deltas.0.merged_into", 1, "merged into itself"),
        ("deltas.0.op", "revise", "do not suit"),
        ("settings.withhold_rate", 3, "withhold_rate"),
        ("settings.models", 3, "wrong type"),
    ],
)
def test_a_damaged_archive_is_refused_with_its_cause_and_changes_nothing(document, path, value, cause):
    *parents, last = (int(part) if part.isdigit() else part for part in path.split("."))
    place = document
    for part in parents:
        place = place[part]
    place[last] = value
    copy = catalog.create_playbook("copy", ADMIN)
    with pytest.raises(Invalid, match=cause):
        load(document, copy)
    assert not copy.entries.exists() and fresh(copy).name == "copy"
