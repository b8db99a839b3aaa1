from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.db import connection

from playbooks import catalog
from playbooks.errors import Conflict
from playbooks.review import decisions
from playbooks.serving import context
from tests.fixtures.playbooks import ADMIN, add_entry, fresh, propose, report

pytestmark = pytest.mark.django_db(transaction=True)


def at_once(act, times=12):
    """Each caller has its own connection and its own copy of the playbook, as in a web server."""
    gate = Barrier(times)

    def call(number):
        try:
            playbook = catalog.get_playbook("support")
            gate.wait()
            return act(playbook, number)
        except Conflict:
            return None
        finally:
            connection.close()

    with ThreadPoolExecutor(times) as pool:
        return list(pool.map(call, range(times)))


def test_twelve_approvals_of_one_delta_make_one_release(playbook):
    delta = propose(playbook, "Once.")
    results = at_once(lambda own, _: decisions.approve(own, [delta.pk], ADMIN))
    assert (sum(map(bool, results)), playbook.releases.count(), playbook.entries.count()) == (1, 1, 1)


def test_twelve_different_approvals_make_twelve_releases(playbook):
    deltas = [propose(playbook, f"Lesson {n}.") for n in range(12)]
    results = at_once(lambda own, n: decisions.approve(own, [deltas[n].pk], ADMIN).number)
    assert (sorted(results), fresh(playbook).entry_count) == (list(range(1, 13)), 12)


def test_one_run_posted_twelve_times_is_stored_once(playbook):
    entry = add_entry(playbook, "Entry.")
    given = str(context.serve_without_gate(playbook, "task").record.pk)
    at_once(lambda own, _: report(own, id="same", context_id=given, cited=[entry.key]))
    assert (playbook.runs.count(), fresh(entry).served, entry.cited) == (1, 1, 1)
    assert playbook.jobs.filter(kind="reflect").count() == 1


def test_one_lesson_from_twelve_runs_at_once_is_one_delta(playbook):
    at_once(lambda own, _: propose(own, "Same.", runs=[report(own)]))
    assert [delta.support for delta in playbook.deltas.all()] == [12]
