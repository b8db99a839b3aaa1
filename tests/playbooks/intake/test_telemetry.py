"""Traces that are turns of a conversation, and content that comes apart from its span."""

import gzip
import json
from pathlib import Path

import pytest
from bs4 import BeautifulSoup

from agents import erase
from benchmarks.telemetry import agent
from playbooks.actors import OPERATOR
from playbooks.errors import Conflict
from playbooks.intake import parts, telemetry
from playbooks.intake.models import OpenTrace, TracePart
from playbooks.runs.record import get_run
from playbooks.serving import context
from tests.fixtures.playbooks import ADMIN, add_entry, fresh
from tests.fixtures.spans import ASK, chat, record, text
from tests.fixtures.telemetry import RECORDINGS, check_run, wait

FAULTS = Path(__file__).parents[2] / "faults"
SECRET = "sk-ant-api03-" + "Ab3dEf6hIj9kLm2nOp5qRs8t" * 2
WORDS = ["Where is order 41?", "It has shipped.", "Cancel it.", "Cancelled.", "Thanks.", "Bye."]
HISTORY = [text(role, words) for role, words in zip(["user", "assistant"] * 3, WORDS, strict=True)]


def turn(number, root, *, repeats=True, **limits):
    start = 2 * number
    return record(chat(HISTORY[0 if repeats else start : start + 1], HISTORY[start + 1]), root=root, **limits)


def receive(playbook, spans, seconds=6):
    telemetry.receive_spans(playbook, spans, OPERATOR)
    wait(seconds=seconds)


def contents(run):
    return [message["content"] for message in fresh(run).transcript.messages]


def fault(name):
    return json.loads((FAULTS / f"otlp-{name}.json").read_bytes())


@pytest.mark.parametrize("name", ["pydantic_ai", "openai_agents", "langgraph", "vercel_ai", "vercel_ai_6"])
@pytest.mark.parametrize("order", [1, -1], ids=["as sent", "span by span, backwards"])
@pytest.mark.slow
def test_what_a_real_framework_sent_makes_one_run_equal_to_what_the_model_saw(api, name, order):
    recording = json.loads(gzip.decompress((RECORDINGS / f"{name}.json.gz").read_bytes()))
    requests = recording["requests"]
    if order == -1:
        scopes = [
            scope for request in requests for part in request["resourceSpans"] for scope in part["scopeSpans"]
        ]
        spans = [span for scope in scopes for span in scope["spans"]]
        requests = [{"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]} for span in reversed(spans)]
    for request in requests:
        api.post("v1/traces", request)
        wait(seconds=6)
    check_run(api.get, recording["seen"])


@pytest.mark.parametrize("repeats", [True, False])
def test_turns_under_one_run_id_make_one_run_in_any_order(playbook, repeats):
    for number, order in enumerate([(0, 1, 2), (2, 0, 1)]):
        turns = [turn(n, {"filmroom.run_id": f"ticket {number}"}, repeats=repeats) for n in range(3)]
        for n in (*order, 0):
            receive(playbook, turns[n])
        ids = [f"ticket {number}", *(spans[0]["trace_id"] for spans in turns)]
        [run] = {get_run(playbook, id_) for id_ in ids}
        assert contents(run) == WORDS
    assert playbook.runs.count() == 2 == playbook.jobs.filter(kind="reflect", status="queued").count()


@pytest.mark.parametrize(
    "ids", [[("t", "s1"), ("t", "s2"), ("", "s2")], [("", "s1"), ("t", "s1"), ("t", "s2")]]
)
def test_turns_that_share_either_of_two_ids_make_one_run_that_answers_to_all(playbook, ids):
    for number, (own, session) in enumerate(ids):
        receive(playbook, turn(number, {"filmroom.run_id": own, "session.id": session}))
    assert contents(playbook.runs.get()) == WORDS
    assert all(get_run(playbook, id_) for pair in ids for id_ in pair if id_)


@pytest.mark.parametrize(
    ("run_ids", "runs"),
    [
        (["a", "b", "a"], {"a": WORDS[:2] + WORDS[4:], "b": WORDS[2:4]}),
        (["", "a", "b"], {"s": WORDS[:4], "b": WORDS[4:]}),
        (["a", "b", ""], {"a": WORDS[:2], "b": WORDS[2:4], "s": WORDS[4:]}),
    ],
)
def test_two_run_ids_in_one_session_are_two_runs(playbook, run_ids, runs):
    for number, own in enumerate(run_ids):
        receive(playbook, turn(number, {"filmroom.run_id": own, "session.id": "s"}, repeats=False))
    assert {run.public_id: contents(run) for run in playbook.runs.all()} == runs
    if "s" not in runs:
        with pytest.raises(Conflict, match="Several runs belong to 's'"):
            get_run(playbook, "s")


def test_a_trace_that_nobody_rated_makes_a_run_with_no_outcome(playbook):
    receive(playbook, turn(0, {"filmroom.outcome.score": "n/a"}))
    assert playbook.runs.get().outcome_source == ""


def test_a_turn_whose_root_comes_late_joins_its_conversation_and_counts_once(playbook):
    entry = add_entry(playbook, "Check the order.")
    served = {"filmroom.context_id": str(context.serve_without_gate(fresh(playbook), "Refund").record.pk)}
    receive(playbook, turn(0, {"session.id": "s", **served}))
    call, root = turn(1, {"session.id": "s"})
    call["attributes"] |= served
    receive(playbook, [call], seconds=400)
    assert (playbook.runs.count(), fresh(entry).served) == (2, 2)
    receive(playbook, [root])
    assert (contents(playbook.runs.get()), fresh(entry).served) == (WORDS[:4], 1)
    assert get_run(playbook, call["trace_id"]).public_id == "s"


def test_turns_whose_history_was_cut_do_not_repeat_its_beginning(playbook):
    for number in range(3):
        root = {"session.id": "s", "input.value": WORDS[2 * number]}
        receive(playbook, turn(number, root, max_attribute_length=150))
    assert contents(playbook.runs.get()) == WORDS


def test_a_later_turn_of_an_erased_conversation_is_not_kept(playbook):
    receive(playbook, turn(0, {"session.id": "s"}))
    erase.erase_run(playbook.runs.get(), ADMIN)
    receive(playbook, turn(1, {"session.id": "s"}))
    assert playbook.runs.get().task == "" and not TracePart.objects.exists()


@pytest.mark.parametrize("order", [["traces", "logs"], ["logs", "traces"], ["logs"]], ids="-".join)
@pytest.mark.parametrize("pause", [0, 6, 400])
def test_log_records_make_the_run_whenever_they_come(agent_api, playbook, order, pause):
    for signal in order * 2:
        agent_api.post(f"v1/{signal}", fault(f"log-events.{signal}"))
        wait(seconds=pause)
    wait(seconds=400)
    assert contents(playbook.runs.get()) == ["Where is order 41?", "Order 41 ships on Monday."]
    assert not telemetry.status(playbook)["problems"]


def test_log_records_are_redacted_and_keep_their_order_and_their_repeats(agent_api, playbook):
    def log(role, words, time):
        ids = {"traceId": "ab" * 16, "spanId": "cd" * 8, "timeUnixNano": time}
        return {**ids, "eventName": f"gen_ai.{role}.message", "body": {"stringValue": words}}

    def post(*records):
        return agent_api.post("v1/logs", {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]})

    post(log("user", "Yes", 2), log("assistant", "Sure?", 2), log("user", "Yes", 2))
    answer = post(log("system", f"Use {SECRET}", 1), log("user", "Lost", 1) | {"traceId": ""})
    assert answer["partialSuccess"] == {"rejectedLogRecords": "1", "errorMessage": telemetry.NO_TRACE}
    assert SECRET not in "".join(TracePart.objects.values_list("body", flat=True))
    wait(seconds=400)
    first, *rest = contents(playbook.runs.get())
    assert first.startswith("Use [REDACTED:key") and rest == ["Yes", "Sure?", "Yes"]


def test_a_password_that_the_tracer_cut_in_half_is_still_redacted(playbook):
    call = chat(
        [ASK],
        {"role": "assistant", "parts": [{"type": "tool_call", "arguments": {"password": "open sesame"}}]},
    )
    length = call["gen_ai.output.messages"].index("same")
    telemetry.receive_spans(playbook, record(call, max_attribute_length=length), OPERATOR)
    assert "open se" not in "".join(TracePart.objects.values_list("body", flat=True))


def test_a_trace_that_makes_no_run_names_its_attributes_but_keeps_none_of_their_values(playbook):
    receive(
        playbook,
        record({"acme.turns.0.text": "Private", "acme.turns.1.text": "x", "gen_ai.system": "openai"}),
    )
    assert "It has only acme.turns.N.text, gen_ai.system." in OpenTrace.objects.get().problem
    assert "Private" not in "".join(TracePart.objects.values_list("body", flat=True))


def test_the_history_that_spans_repeat_is_stored_once_and_read_back_exactly(playbook):
    said = [{"role": role, "content": f"{n} " * 200} for n, role in enumerate(["user", "assistant"] * 20)]
    spans = record(*(steps[0] for steps in agent.turns_of(said, "GenAI")))
    for batch in (spans[10:], spans[:15]):
        telemetry.receive_spans(playbook, batch, OPERATOR)
    row = OpenTrace.objects.get()
    assert {s["span_id"]: s["attributes"] for s in parts.read_spans(row)} == {
        s["span_id"]: s["attributes"] for s in spans
    }
    assert sum(len(part.body) for part in row.parts.all()) < row.size / 3


def test_a_batch_takes_the_same_queries_however_many_traces_it_has(playbook, django_assert_num_queries):
    for count in (1, 20):
        spans = [span for _ in range(count) for span in turn(0, {})]
        with django_assert_num_queries(7):
            telemetry.receive_spans(playbook, spans, OPERATOR)


def test_the_connect_page_shows_each_snippet_exactly(web):
    page = BeautifulSoup(web.get("/playbooks/support/connect/").text, "html.parser")
    files = (Path(__file__).parents[3] / "templates" / "home" / "snippets").iterdir()
    shown = {pre["id"].removeprefix("snippet-"): pre.text for pre in page.select("details pre[id]")}
    assert shown == {file.stem: file.read_text() for file in files} and len(shown) == 4
