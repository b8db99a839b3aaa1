import asyncio
import dataclasses
import inspect
import json
import re
from datetime import date
from decimal import Decimal

import numpy as np
import pytest

from filmroom_client import AsyncFilmroom, Context, Filmroom
from tests.client.conftest import PATIENT
from tests.fixtures.loops import run_async

TALK = [{"role": "user", "content": "Refund 12"}, {"role": "assistant", "content": "Done 退款"}]
ORDER = {"id": "12", "log": [{"scanner": f"dock-{n}", "checksum": n * 7919} for n in range(80)]}


def filter_requests(line):
    return [json.loads(body) for _, path, body in line.requests if path.endswith("/filter")]


def test_five_lines_fetch_the_context_and_report_the_run(served, connect):
    [key] = served.approve("Look the order up first.")
    with connect().run("Refund 12") as run:
        receipt = run.report(
            TALK, success=np.float64(0.2) > 0.5, feedback="No look-up.", expected=np.int64(14), cited=[key]
        )

    assert f"[{key}] Look the order up first." in f"{run.context}"
    assert (run.context.keys, run.context.release, run.context.fallback) == ((key,), 1, None)
    [stored] = served.runs()
    assert (receipt.fate, stored["id"], stored["context_id"]) == ("sent", run.id, run.context.id)
    assert stored["outcome"] == {
        "success": False,
        "source": "check",
        "score": None,
        "feedback": "No look-up.",
        "expected": "14",
    }
    assert (stored["messages"], stored["cited"]) == (TALK, [key])


def test_a_score_may_stand_in_for_success(served, connect):
    room = connect()
    room.report(TALK, id="rated", score=2)
    outcomes = [served.runs()[0]["outcome"]]
    assert room.outcome("rated", score=5).fate == "sent"
    outcomes.append(served.runs()[0]["outcome"])
    assert [(each["success"], each["score"]) for each in outcomes] == [(None, 2), (None, 5)]
    with pytest.raises(TypeError, match="`success` or a `score`"):
        room.outcome("rated", feedback="Slow.")


@pytest.mark.parametrize("run_id", ["ticket 7/réponse?a=1#b%20", 0])
def test_an_outcome_can_come_later_whatever_the_id(served, connect, run_id):
    room = connect()
    room.report(TALK, id=run_id)
    assert (served.ask("GET", "/runs")["items"][0]["outcome"]) is None
    assert room.outcome(run_id, True, source="label").fate == "sent"
    [stored] = served.ask("GET", "/runs")["items"]
    assert (stored["id"], stored["outcome"]["source"], stored["cited"]) == (str(run_id), "label", None)


def test_a_filtered_tool_loses_dropped_fields_and_the_model_can_fetch_them_back(served, connect, line):
    served.drop("get_order", "$.log")
    room = connect()

    @room.filtered
    def get_order(order_id: str) -> dict:
        """Look it up."""
        return ORDER

    with room.run("Refund 12") as run:
        text = get_order("12")

    assert '"12"' in text and "dock-" not in text
    assert filter_requests(line)[0]["context_id"] == run.context.id
    tool, argument, ref = re.search(r'(\w+)\((\w+)="(.+?)"\)', text).groups()
    assert json.loads(room.tools.call(tool, {argument: ref})) == ORDER
    assert (str(inspect.signature(get_order)), get_order.__doc__) == ("(order_id: str) -> str", "Look it up.")


def test_a_filtered_tool_keeps_its_errors_its_prose_and_the_meaning_of_its_objects(connect, line):
    room = connect()
    with pytest.raises(ZeroDivisionError):
        room.filtered(lambda: 1 / 0)()
    assert room.filtered(lambda: "No such order.")() == "No such order."
    assert room.filter("odd", {(1, 2): "x"}).text == "{(1, 2): 'x'}"
    assert line.requests == []

    Price = dataclasses.make_dataclass("Price", ["amount", "since"])
    text = room.filtered.named("get_price")(lambda: Price(Decimal("1.10"), date(2026, 1, 2)))()
    assert json.loads(text) == {"amount": "1.10", "since": "2026-01-02"}
    assert filter_requests(line)[0]["tool"] == "get_price"
    assert room.filter("list_ids", (n for n in range(3))).payload == [0, 1, 2]


def test_the_model_can_fetch_a_document_and_is_told_of_its_mistakes(served, connect, line):
    [key] = served.approve({"kind": "document", "summary": "Returns", "content": "Thirty days."})
    room = connect()
    with room.run("Hello") as run:
        assert "Thirty days." in room.tools.call("fetch_document", {"key": f"[{key}]"})
    assert run.context.id in line.requests[-1][1]
    assert room.document(key, context_id="expired") == f"[{key}] Returns\nThirty days."
    assert "doc-9" in room.tools.fetch_document("doc-9")
    assert room.tools.fetch_payload("gone").startswith("Error: ")
    assert room.tools.call("fetch_payload", {}) == "Error: fetch_payload needs the argument ref, as text."
    assert room.tools.call("approve", {}) == "Error: there is no tool named approve."
    assert [tool["function"]["parameters"]["required"] for tool in room.tools.openai()] == [["key"], ["ref"]]


def test_concurrent_async_runs_each_filter_under_their_own_context(served, client_env, line):
    served.drop("get_order", "$.log")

    async def scenario():
        async with AsyncFilmroom(served.slug, timeout=PATIENT) as room:
            both_open = asyncio.Barrier(2)

            @room.filtered
            async def get_order(task):
                await both_open.wait()
                return {**ORDER, "for": task}

            async def solve(task):
                async with room.run(task) as run:
                    text = await get_order(task)
                    await run.report(TALK, success=True)
                    return await room.tools.fetch_payload(re.search('ref="(.+?)"', text)[1])

            return await asyncio.gather(solve("one"), solve("two"))

    assert [json.loads(whole)["for"] for whole in run_async(scenario())] == ["one", "two"]
    filtered = {body["payload"]["for"]: body["context_id"] for body in filter_requests(line)}
    assert filtered == {run["task"]: run["context_id"] for run in served.runs()}
    assert len(set(filtered.values())) == 2


@pytest.mark.parametrize(
    ("context", "breakpoints"),
    [
        (Context("all", mode="full"), [True, True]),
        (Context("some", mode="preload"), [True, False]),
        (Context(), [True]),
    ],
)
def test_a_cache_breakpoint_follows_only_text_that_tasks_share(context, breakpoints):
    blocks = context.anthropic_system("prompt")
    assert blocks[0]["text"] == "prompt"
    assert ["cache_control" in block for block in blocks] == breakpoints


@pytest.mark.parametrize(
    ("playbook", "options", "cause"),
    [
        ("support", {"url": "localhost:8000"}, "must look like"),
        ("support", {"url": "http://me:secret@localhost"}, "must not hold"),
        ("My Support", {}, "by its slug"),
        ("support", {"token": "Bearer abc"}, "has spaces"),
        ("support", {"api_key": "abc"}, "no option 'api_key'"),
    ],
)
def test_mistakes_in_setting_up_are_named_at_once(playbook, options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        Filmroom(playbook, **options)


def test_a_part_that_the_server_did_not_understand_is_logged(connect, caplog):
    connect().report([{"role": "user", "content": ["Hi", {"type": "hologram"}]}], id="r")
    assert "a part (hologram) was not understood" in caplog.text
