"""Runs arrive while long work is under way. Each test stops that work at its slow step."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import OperationalError, connection
from django.db.models.deletion import Collector
from django.test.utils import CaptureQueriesContext

from agents import erase, tasks
from playbooks import catalog, formats
from playbooks.errors import NotFound
from playbooks.models import Context, Job, Playbook, Run
from playbooks.review import counters, decisions, edits, proposals, releases, support, undo
from playbooks.runs import record
from playbooks.serving import context
from playbooks.traces import Outcome
from playbooks.transfer import archives, imports, restore
from tests.fixtures.playbooks import ADMIN, add_entry, fresh, propose, report

pytestmark = pytest.mark.django_db(transaction=True)

SAID = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hello to you"}]


def elsewhere(act, slug="support"):
    """On another connection, which fails where it would have to wait for a lock."""

    def call():
        try:
            with connection.cursor() as cursor:
                cursor.execute("SET lock_timeout = '50ms'")
            return act(catalog.get_playbook(slug))
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(call).result()


def arrive(playbook):
    given = str(context.serve_without_gate(playbook, "task").record.pk)
    report(playbook, id="whole", context_id=given)
    turn = report(playbook, conversation="talk", messages=SAID)
    record.set_outcome(turn, Outcome(False, "check"), ADMIN)


@pytest.fixture
def after(monkeypatch):
    def patch(module, name, act):
        step = getattr(module, name)

        def once(*args, **options):
            monkeypatch.setattr(module, name, step)
            result = step(*args, **options)
            act()
            return result

        monkeypatch.setattr(module, name, once)

    return patch


def test_runs_arrive_during_an_import_and_reviewers_wait(playbook, after):
    entry = add_entry(playbook, "Be brief.")

    def meanwhile():
        elsewhere(arrive)
        with pytest.raises(OperationalError, match="lock timeout"):
            elsewhere(lambda own: propose(own, "Be kind."))

    after(releases, "_update_entries", meanwhile)
    outline = formats.read_playbook(b"# Refunds\n- Check the order.\n- Quote the fee.\n", "rules.md")
    imports.import_outline(playbook, outline, "rules.md", ADMIN, approve=True)

    assert (fresh(playbook).entry_count, playbook.runs.count(), fresh(entry).served) == (3, 2, 1)


def test_runs_arrive_during_an_export_which_shows_one_moment(playbook, after):
    add_entry(playbook, "Be brief.")
    before = archives.write_archive(playbook)
    after(archives, "_rows", lambda: elsewhere(lambda own: (arrive(own), add_entry(own, "Be kind."))))

    assert archives.write_archive(playbook) == before
    assert (fresh(playbook).entry_count, playbook.runs.count()) == (2, 2)


def test_runs_arrive_during_a_restore(playbook, after):
    add_entry(playbook, "Be brief.")
    outline = formats.read_playbook(archives.write_archive(playbook), "support.json")
    copy = catalog.create_playbook("copy", ADMIN)
    after(counters, "recount", lambda: elsewhere(arrive, "copy"))

    restore.restore(copy, outline.archive, "support.json", ADMIN)

    assert (fresh(copy).entry_count, copy.runs.count()) == (1, 2)


def test_an_outcome_that_arrives_during_an_erasure_counts_and_loses_its_text(playbook, after):
    run = report(playbook, id="private", messages=SAID)
    late = Outcome(False, "check", feedback="Ann was angry.")
    after(
        erase,
        "_erase_from_filter",
        lambda: elsewhere(lambda own: record.set_outcome(own.runs.get(), late, ADMIN)),
    )

    erase.erase_run(run, ADMIN)

    assert (fresh(run).success, run.feedback, run.status) == (False, "", "skipped")


def test_retrying_lets_go_between_batches(playbook, after, monkeypatch):
    monkeypatch.setattr(record, "QUEUED_AT_ONCE", 2)
    runs = [report(playbook, messages=SAID) for _ in range(5)]
    playbook.runs.update(status=Run.Status.FAILED, error="No key.")
    playbook.jobs.all().delete()
    after(record, "_ask_again", lambda: elsewhere(lambda own: propose(own, "Be kind.")))

    assert record.request_reflection(playbook, runs, ADMIN) == 5

    queued = playbook.jobs.filter(kind="reflect").order_by("pk").values_list("args", flat=True)
    assert list(queued) == [{"run": run.pk, "version": run.version + 1} for run in runs]
    assert set(playbook.runs.values_list("status", "error")) == {("queued", "")}


def rewordings(playbook, count):
    """Pending revisions of as many entries, each with a run behind it."""
    run = report(playbook)
    keys = [add_entry(playbook, f"Rule {number} of {count}.").key for number in range(count)]
    return [propose(playbook, f"New {key}.", op="revise", targets=[key], runs=[run]).pk for key in keys]


@pytest.mark.parametrize("decide", [decisions.approve, decisions.reject])
def test_runs_arrive_while_an_undo_reads_its_deltas_before_and_after(playbook, after, decide):
    ids = rewordings(playbook, 2)
    decide(playbook, ids, ADMIN)

    def meanwhile():
        elsewhere(arrive)
        with pytest.raises(OperationalError, match="lock timeout"):
            elsewhere(lambda own: propose(own, "Be kind."))
        after(proposals, "get_deltas", lambda: elsewhere(lambda own: report(own, serve=True)))

    after(undo, "_reversal", meanwhile)

    assert [delta.status for delta in undo.undo_last(playbook, ADMIN)] == ["pending", "pending"]
    assert list(playbook.entries.values_list("served", flat=True)) == [2, 2]


def test_an_undo_waits_for_an_outcome_that_recounts_its_delta(playbook, after):
    ids = rewordings(playbook, 1)
    decisions.reject(playbook, ids, ADMIN)

    def meanwhile():
        with pytest.raises(OperationalError, match="lock timeout") as waited:
            elsewhere(lambda own: undo.undo(own, ids, ADMIN))
        # Had it taken the delta's row first, each could end up waiting for the other.
        assert "playbooks_playbook" in str(waited.value)

    after(support, "recount", meanwhile)
    record.set_outcome(playbook.runs.get(), Outcome(False, "check"), ADMIN)

    assert [(delta.status, delta.failures) for delta in undo.undo(playbook, ids, ADMIN)] == [("pending", 1)]


def test_runs_arrive_while_many_entries_are_moved(playbook, after):
    keys = [add_entry(playbook, content).key for content in ("Be brief.", "Be kind.")]
    after(decisions, "plan", lambda: elsewhere(arrive))

    edits.change_entries(playbook, keys, "move", "Tone", ADMIN, confirm=False)

    assert list(playbook.entries.values_list("revision__section", "served")) == [("Tone", 1)] * 2


def test_runs_wait_for_as_many_statements_however_many_deltas_are_decided(playbook):
    def under_lock(act, *args):
        with CaptureQueriesContext(connection) as asked:
            act(playbook, *args, ADMIN)
        statements = [query["sql"] for query in asked]
        first = next(n for n, sql in enumerate(statements) if "FOR NO KEY UPDATE" in sql)
        return statements.index("COMMIT", first) - first

    def counts(count):
        ids = rewordings(playbook, count)
        before = playbook.release
        steps = (decisions.reject, undo.undo, decisions.approve, undo.undo, decisions.approve)
        return [*(under_lock(step, ids) for step in steps), under_lock(releases.rollback, before)]

    assert counts(2) == counts(5)


def test_agents_are_told_at_once_that_a_playbook_being_deleted_is_gone(playbook, after):
    add_entry(playbook, "Be brief.")

    def meanwhile():
        with pytest.raises(NotFound, match="no playbook named 'support'"):
            elsewhere(arrive)

    after(Collector, "collect", meanwhile)
    catalog.delete_playbook(playbook, ADMIN)

    assert not Playbook.objects.exists()


def test_requests_that_had_begun_neither_fail_a_deletion_nor_crash(playbook, after):
    begun = catalog.get_playbook("support")
    entry = add_entry(playbook, "Be brief.")
    catalog.create_playbook("other", ADMIN)

    def serve():
        elsewhere(lambda _: context.serve_without_gate(begun, "task"), "other")

    # Django sorts what it has collected just before deleting it, and the first lock only hides the playbook.
    after(Playbook, "lock", lambda: after(Playbook, "lock", lambda: after(Collector, "sort", serve)))
    catalog.delete_playbook(playbook, ADMIN)

    assert (Playbook.objects.get().slug, Context.objects.count()) == ("other", 0)
    with pytest.raises(NotFound, match="support was deleted"):
        report(begun, conversation="talk", cited=[entry.key])


def test_a_deletion_that_was_cut_short_spends_nothing_more_and_is_finished_later(playbook, after):
    report(playbook, reflect=True)

    def crash():
        raise SystemExit

    after(Playbook, "lock", lambda: after(Playbook, "lock", crash))
    with pytest.raises(SystemExit):
        catalog.delete_playbook(playbook, ADMIN)
    again = catalog.create_playbook("support", ADMIN)
    assert (Run.objects.count(), Job.objects.count()) == (1, 0)

    tasks.schedule_upkeep()

    assert (Playbook.objects.get(), Run.objects.count()) == (again, 0)
