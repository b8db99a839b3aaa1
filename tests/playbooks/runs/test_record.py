import pytest

from playbooks import catalog
from playbooks.errors import Forbidden
from playbooks.runs import evidence, record
from playbooks.traces import Outcome
from tests.fixtures.playbooks import ADMIN, AGENT, REVIEWER, add_entry, fresh, report


def test_keys_in_the_agents_own_text_count_as_cited(playbook):
    a, b, c = (add_entry(playbook, f"Entry {n}.") for n in "abc")
    run = report(playbook, f"Use [{c.key}]", reply=f"Per [{a.key}, nope-00009] and {b.key}.", serve=True)
    assert run.cited == [a.key, b.key]
    assert [(fresh(e).served, e.cited) for e in (a, b, c)] == [(1, 1), (1, 1), (1, 0)]


def test_absent_cited_is_unknown_and_empty_is_none(playbook):
    entry = add_entry(playbook, "Entry.")
    assert report(playbook).cited is None
    assert report(playbook, cited=[], reply=f"[{entry.key}] does not apply.").cited == []


def test_new_verdicts_replace_old_ones_and_a_person_overrules(playbook):
    entry = add_entry(playbook, "Entry.")
    run = report(playbook, serve=True)
    for verdict in ("helpful", "helpful", "harmful"):
        evidence.record_verdicts(run, {entry.key: (verdict, "Because.")})
    assert (fresh(entry).helpful, entry.harmful) == (0, 1)
    evidence.overrule(run, entry, "helpful", REVIEWER)
    evidence.record_verdicts(run, {entry.key: ("harmful", "Again.")})
    assert (fresh(entry).helpful, entry.harmful) == (1, 0)
    evidence.overrule(run, entry, "", REVIEWER)
    assert (fresh(entry).helpful, entry.harmful) == (0, 1)


def test_only_a_changed_outcome_queues_a_new_reflection(playbook):
    run = report(playbook)
    for _ in range(2):
        record.set_outcome(run, Outcome(False, "check"), AGENT)
    assert (run.version, playbook.jobs.filter(kind="reflect").count()) == (2, 2)


def test_only_a_reviewer_gives_or_changes_a_human_outcome(playbook):
    run = report(playbook)
    with pytest.raises(Forbidden):
        record.set_outcome(run, Outcome(True, "human"), AGENT)
    record.set_outcome(run, Outcome(True, "human"), REVIEWER)
    with pytest.raises(Forbidden):
        record.set_outcome(run, Outcome(False, "model"), AGENT)


def test_a_run_that_is_not_reflected_on_still_counts(playbook):
    entry = add_entry(playbook, "Entry.")
    catalog.configure(playbook, ADMIN, reflect=False)
    run = record.set_outcome(report(playbook, serve=True), Outcome(True), AGENT)
    assert (run.status, fresh(entry).served) == ("skipped", 1)
    assert not playbook.jobs.filter(kind="reflect").exists()


def test_secrets_and_nuls_are_not_stored(playbook):
    secret = "sk-ant-api03-" + "aB3x" * 12
    run = report(playbook, f"Use {secret}", reply=f"a\x00b \ud800 {secret}")
    stored = f"{fresh(run).task} {run.transcript.messages} {run.transcript.search}"
    assert secret.lower() not in stored.lower()
    assert "a\ufffdb" in stored


def test_tags_are_redacted_too(playbook):
    playbook.redact_personal = True
    [tag] = report(playbook, tags=["user:ito@example.com"]).tags
    assert tag.startswith("user:[REDACTED:email:")
