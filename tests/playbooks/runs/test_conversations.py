import random
from datetime import UTC, datetime, timedelta

import pytest

from playbooks.runs import record
from playbooks.text.titles import find_request
from playbooks.traces import Trace
from playbooks.traces.trace import Usage
from tests.fixtures.playbooks import AGENT, fresh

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
