"""Runs arrive while long work is under way. Each test stops that work at its slow step."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import OperationalError, connection

from agents import erase
from playbooks import catalog, formats
from playbooks.models import Run
from playbooks.review import counters, releases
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

        def once(*args):
            monkeypatch.setattr(module, name, step)
            result = step(*args)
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
