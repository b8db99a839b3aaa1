import random
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from io import BytesIO
from itertools import permutations

import pytest
from django.db import connection
from django.utils import timezone

from agents.erase import erase_run
from agents.gate import contexts
from playbooks import catalog
from playbooks.errors import Conflict, TooLarge
from playbooks.models import Op, Reflection, Transcript
from playbooks.review.drafts import Draft
from playbooks.runs import conversations, ingest, record, retention
from playbooks.runs.feedback import write_lesson
from playbooks.serving import context
from playbooks.text.titles import find_request
from playbooks.traces import Outcome, Trace
from playbooks.traces.trace import Usage
from tests.fixtures.database import tables_holding
from tests.fixtures.playbooks import ADMIN, AGENT, REVIEWER, add_entry, fresh

NOON = datetime(2025, 3, 1, 12, tzinfo=UTC)


def exchange(asked, answer=None):
    return [{"role": "user", "content": asked}, {"role": "assistant", "content": answer or f"Re {asked}"}]


def send(playbook, id, messages, minute=None, *, conversation="chat", actor=AGENT, **fields):
    started_at = None if minute is None else NOON + timedelta(minutes=minute)
    trace = Trace(messages, id=id, conversation=conversation, started_at=started_at, **fields)
    return record.record_run(playbook, trace, actor)[0]


def said(run):
    return [message["content"] for message in fresh(run).transcript.messages]


@pytest.mark.parametrize("seed", range(6))
def test_turns_of_any_shape_in_any_order_and_twice_make_one_run(playbook, seed):
    chance = random.Random(seed)
    exchanges = [exchange(chance.choice(["yes", f"q{number}"])) for number in range(5)]
    for number in chance.sample([*range(5)] * 2, 10):
        first = random.Random(seed * 10 + number).choice([0, number, max(number - 1, 0)])
        messages = [message for one in exchanges[first : number + 1] for message in one]
        run = send(playbook, f"t{number}", messages, number, usage=Usage(input_tokens=10))
    assert fresh(run).transcript.messages == [message for one in exchanges for message in one]
    assert (run.public_id, run.task) == ("chat", find_request(run.transcript.messages))
    assert (run.message_count, run.input_tokens, run.started_at) == (10, 50, NOON)
    assert {record.get_run(playbook, id) for id in ("chat", "t0", "t4")} == set(playbook.runs.all()) == {run}
    assert playbook.jobs.filter(kind="reflect").count() == 1


def waiting_job(playbook):
    return playbook.jobs.get(kind__in=["reflect", "triage"], status="queued")


def context_for(playbook, task="Refund", conversation="chat"):
    return contexts.serve(playbook, task, conversation=conversation)


def test_turns_sent_at_once_are_all_kept(transactional_db, playbook):
    def post(number):
        try:
            send(catalog.get_playbook("support"), f"t{number}", exchange(f"q{number}"), number)
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(post, [*range(6)] * 2))
    assert said(playbook.runs.get())[::2] == [f"q{number}" for number in range(6)]


def test_a_turn_sent_again_with_more_replaces_its_earlier_form(playbook):
    looked = [{"role": "user", "content": "a"}, {"role": "tool", "content": "found", "name": "look"}]
    send(playbook, "t1", exchange("a"), 1, usage=Usage(input_tokens=5))
    send(playbook, "t2", exchange("b"), 2, usage=Usage(input_tokens=1, cost=0.5))
    send(playbook, "t1", [*looked, exchange("a")[1]], 1, usage=Usage(input_tokens=9))
    run = send(playbook, "t1", exchange("a"), 1)
    assert said(run) == ["a", "found", "Re a", "b", "Re b"]
    assert (run.input_tokens, run.output_tokens, run.cost) == (10, None, 0.5)


def test_one_history_under_two_ids_is_paid_for_once(playbook):
    for id in ("from-the-api", "from-the-tracer"):
        run = send(playbook, id, exchange("a") + exchange("b"), usage=Usage(input_tokens=7))
    assert (run.message_count, run.input_tokens) == (4, 7)


@pytest.mark.parametrize("id", ["", "chat"])
def test_turns_with_no_id_of_their_own_are_known_by_their_words(playbook, id):
    for asked in "aba":
        run = send(playbook, id, exchange(asked))
    assert said(run) == ["a", "Re a", "b", "Re b"]


def test_cited_lines_follow_their_messages_when_an_earlier_turn_comes_late(playbook):
    run = send(playbook, "t2", exchange("b"), 2)
    Reflection.objects.create(run=run, version=run.version, diagnosis="d", lessons=[{"lines": [1]}])
    write_lesson(run, Draft(Op.ADD, content="Ask first."), [0, 1], REVIEWER, publish=False)
    send(playbook, "t1", exchange("a"), 1)
    send(playbook, "t2", [exchange("b")[0], {"role": "assistant", "content": "Hm."}, exchange("b")[1]], 2)
    assert [said(run)[line] for line in run.supports.get().lines] == ["b", "Re b"]
    assert Reflection.objects.get().lessons == [{"lines": [4]}]


def test_a_turn_id_that_two_conversations_use_names_neither(playbook):
    runs = [send(playbook, "1", exchange(name), conversation=name) for name in ("a", "b")]
    assert [said(run) for run in runs] == [["a", "Re a"], ["b", "Re b"]]
    with pytest.raises(Conflict, match="conversation's id"):
        record.get_run(playbook, "1")


@pytest.mark.parametrize(("first", "second"), [("", "chat"), ("chat", "")])
def test_a_turn_and_a_run_with_one_id_are_the_same_only_if_they_say_the_same(playbook, first, second):
    run = send(playbook, "1", exchange("a"), conversation=first)
    assert send(playbook, "1", exchange("a"), conversation=second) == run
    assert said(send(playbook, "1", exchange("b"), conversation=second)) == ["b", "Re b"]
    assert said(run) == ["a", "Re a"]


@pytest.mark.parametrize("name", ["a//b", "x" * 300, "line\nbreak", "客户 7/chat#2"])
def test_any_text_can_name_a_conversation(playbook, name):
    runs = {send(playbook, f"t{n}", exchange(f"q{n}"), conversation=name) for n in range(2)}
    assert runs == {record.get_run(playbook, name)}


def test_a_run_stored_under_the_conversations_id_becomes_its_opening(playbook):
    first = send(playbook, "chat", exchange("a") + exchange("b"), conversation="")
    for number, asked in enumerate("abc"):
        assert send(playbook, f"t{number}", exchange(asked), number) == first
    assert said(first)[::2] == ["a", "b", "c"]


def test_it_waits_for_quiet_and_each_new_turn_puts_that_off(playbook):
    run = send(playbook, "t1", exchange("a"))
    due = waiting_job(playbook).run_after
    assert run.status == "queued" and 290 < (due - timezone.now()).total_seconds() <= 300
    send(playbook, "t1", exchange("a"))
    assert record.waits_until(fresh(run)) == due
    send(playbook, "t2", exchange("b"))
    assert waiting_job(playbook).run_after > due
    assert waiting_job(playbook).args == {"run": run.pk, "version": fresh(run).version}


ENDINGS = {
    "an outcome": lambda run: record.set_outcome(run, Outcome(False), AGENT),
    "the same outcome again": lambda run: record.set_outcome(run, Outcome(True), AGENT),
    "a turn with an outcome": lambda run: send(run.playbook, "t3", exchange("c"), outcome=Outcome(True)),
    "a reviewer": lambda run: record.retry(run, REVIEWER),
    "a shorter setting": lambda run: catalog.configure(run.playbook, ADMIN, quiet_seconds=0),
}


@pytest.mark.parametrize("screen", [False, True])
@pytest.mark.parametrize("ending", ENDINGS)
def test_the_wait_is_ended_by(playbook, ending, screen):
    catalog.configure(playbook, ADMIN, screen=screen)
    send(playbook, "t1", exchange("a"), outcome=Outcome(True))
    run = send(playbook, "t2", exchange("b"))
    assert record.waits_until(run)
    ENDINGS[ending](run)
    assert waiting_job(playbook).run_after <= timezone.now()


def test_it_is_reflected_on_again_only_if_it_grew(playbook):
    run = send(playbook, "t2", exchange("a") + exchange("b"), 2)
    playbook.runs.update(status="reflected")
    assert send(playbook, "t1", exchange("a"), 1).status == "reflected"
    assert send(playbook, "t3", exchange("c"), 24 * 60).status == "queued"
    assert fresh(run).message_count == 6


def test_turns_are_not_reflected_on_if_the_playbook_says_so(playbook):
    catalog.configure(playbook, ADMIN, reflect=False)
    send(playbook, "t1", exchange("a"))
    assert send(playbook, "t2", exchange("b"), outcome=Outcome(False)).status == "skipped"
    assert not playbook.jobs.filter(kind="reflect").exists()


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_the_latest_turns_outcome_stands(playbook, order):
    outcomes = [Outcome(True), Outcome(False), None]
    for number in order:
        run = send(playbook, f"t{number}", exchange(f"q{number}"), number, outcome=outcomes[number])
    assert run.success is False


def test_a_turn_does_not_undo_a_correction_or_a_better_source(playbook):
    run = send(playbook, "t1", exchange("a"), outcome=Outcome(True))
    record.set_outcome(run, Outcome(False), AGENT)
    assert send(playbook, "t1", exchange("a"), outcome=Outcome(True)).success is False
    assert send(playbook, "t2", exchange("b"), outcome=Outcome(True, "model")).success is False
    record.set_outcome(run, Outcome(False, "human"), REVIEWER)
    assert send(playbook, "t3", exchange("c"), outcome=Outcome(True)).success is False
    assert fresh(run).message_count == 6


def test_every_turns_context_is_linked_and_each_entry_counts_once(playbook):
    entries = [add_entry(playbook, "First.")]
    for number in range(3):
        given = context_for(playbook).record
        run = send(
            playbook, f"t{number}", exchange(f"q{number}", f"[{entries[0].key}]"), context_id=str(given.pk)
        )
        entries.append(add_entry(playbook, f"Added after turn {number}."))
    assert [(fresh(entry).served, entry.cited) for entry in entries] == [(1, 1), (1, 0), (1, 0), (0, 0)]
    assert (run.release, run.turns.exclude(context=None).count()) == (1, 3)


@pytest.mark.slow
def test_a_conversation_keeps_one_draw_and_others_have_their_own(playbook):
    for number in range(30):
        add_entry(playbook, f"Entry {number}.")
    catalog.configure(playbook, ADMIN, withhold_rate=0.5)
    first, second, other = (context_for(playbook, name, name[0]).record for name in ("a1", "a2", "b1"))
    assert first.withheld == second.withheld != other.withheld
    for given in (first, second):
        run = send(playbook, given.task, exchange(given.task), conversation="a", context_id=str(given.pk))
    assert set(run.evidence.values_list("withhold_rate", flat=True)) == {0.5}
    assert sorted(run.evidence.filter(withheld=True).values_list("revision", flat=True)) == sorted(
        first.withheld
    )


def test_a_shared_draw_withholds_at_the_rate(playbook):
    draws = [uuid.UUID(int=number) for number in range(4000)]
    both = [(context.luck(draw, 1) < 0.2, context.luck(draw, 2) < 0.2) for draw in draws]
    assert sum(first for first, _ in both) / 4000 == pytest.approx(0.2, abs=0.02)
    assert sum(map(all, both)) / 4000 == pytest.approx(0.04, abs=0.01)


def test_separate_draws_in_one_conversation_measure_nothing(playbook):
    for number in range(10):
        add_entry(playbook, f"Entry {number}.")
    catalog.configure(playbook, ADMIN, withhold_rate=0.5)
    given = [context_for(playbook, conversation="").record for _ in range(2)]
    for number, one in enumerate(given):
        run = send(playbook, f"t{number}", exchange(f"q{number}"), context_id=str(one.pk))
    served = run.evidence.filter(served=True, withheld=False).values_list("revision", flat=True)
    assert set(served) == {*given[0].served, *given[1].served}
    assert not run.evidence.exclude(withhold_rate=0).exists()


@pytest.mark.parametrize("repeats_history", [True, False])
def test_an_endless_conversation_goes_on_in_further_runs(playbook, monkeypatch, repeats_history):
    monkeypatch.setattr(conversations, "MAX_RUN_BYTES", 200)
    history = []
    for number in range(5):
        history = [*(history if repeats_history else []), *exchange(f"q{number}")]
        last = send(playbook, f"t{number}", history, number)
    send(playbook, "t0", exchange("q0"), 0)
    parts = conversations.parts_of(last)
    assert [(part.public_id, said(part)[::2]) for part in parts] == [
        ("chat~1", ["q0", "q1"]),
        ("chat~2", ["q2", "q3"]),
        ("chat~3", ["q4"]),
    ]
    assert [record.get_run(playbook, id) for id in ("t1", "t2", "chat")] == parts
    with pytest.raises(TooLarge, match="200 bytes"):
        send(playbook, "t5", exchange("x" * 200), 5)


def test_erasing_covers_every_part_and_context_and_later_turns(playbook, monkeypatch):
    monkeypatch.setattr(conversations, "MAX_TURNS", 2)

    def speak(number):
        given = context_for(playbook, f"Zebulon {number}", "chat" if number % 2 else "").record
        return send(playbook, f"t{number}", exchange(given.task or "Zebulon"), context_id=str(given.pk))

    first, *_ = [speak(number) for number in range(4)]
    context_for(playbook, "Zebulon, never reported")
    erase_run(first, ADMIN)
    assert speak(1).erased_at and speak(4).erased_at
    context_for(playbook, "Zebulon again")
    assert record.get_run(playbook, "t4").erased_at and playbook.runs.count() == 2
    assert tables_holding("Zebulon") == set()


def test_expired_text_stays_gone_and_a_new_turn_opens_a_new_part(playbook):
    given = [context_for(playbook).record for _ in range(2)]
    for number, one in enumerate(given):
        run = send(playbook, f"t{number}", exchange(f"q{number}"), context_id=str(one.pk))
    long_ago = timezone.now() - timedelta(days=400)
    playbook.contexts.update(created_at=long_ago)
    playbook.runs.update(created_at=long_ago)
    assert retention.expire(playbook) == {"transcripts": 0, "contexts": 0}
    catalog.configure(playbook, ADMIN, retention_days=30)
    assert retention.expire(playbook) == {"transcripts": 1, "contexts": 2}
    assert send(playbook, "t1", exchange("q1") + exchange("more")) == run
    assert not Transcript.objects.exists()
    later = send(playbook, "t2", exchange("q2"))
    assert (later.part, said(later)) == (2, ["q2", "Re q2"])


def test_an_import_counts_turns_and_finds_a_run_by_a_turn(playbook):
    turns = [Trace(exchange(f"q{number}"), id=f"t{number}", conversation="chat") for number in range(3)]
    assert str(ingest.ingest(playbook, turns, AGENT)) == "1 run stored, 2 more turns joined"
    assert str(ingest.ingest(playbook, turns, AGENT)) == "0 runs stored, 3 stored already"
    ingest.ingest_file(lambda: playbook, BytesIO(b"id,success\nt1,no\n"), "outcomes.csv", AGENT)
    assert playbook.runs.get().success is False
