from datetime import UTC, datetime

from filmroom_client import AsyncFilmroom, mcp_server
from tests.client.test_mcp import talk
from tests.fixtures.loops import run_async

NOON = datetime(2025, 3, 1, 12, tzinfo=UTC)


def exchange(asked):
    return [{"role": "user", "content": asked}, {"role": "assistant", "content": "Done."}]


def test_turns_keep_one_draw_and_their_order_though_one_waits_in_the_outbox(served, connect, line):
    served.approve(*(f"Rule number {number}." for number in range(20)))
    served.ask("PATCH", "", withhold_rate=0.5)
    first_room, second_room = connect(), connect()
    first_room.outbox.close(0)
    with first_room.run("Refund 12", conversation="ticket") as first:
        line.fault = "hang up"
        assert first.report(exchange("Refund 12"), usage={"prompt_tokens": 5}).fate == "waiting"
    line.fault = None
    second_room.outbox.close(0)
    with second_room.run("And 13", conversation="ticket") as second:
        assert second.report(exchange("And 13"), usage={"input_tokens": 7}).fate == "sent"
    assert connect().flush() == 1
    second_room.outcome(first.id, False)

    [run] = served.runs()
    assert first.context.keys == second.context.keys and len(first.context.keys) < 20
    assert [message["content"] for message in run["messages"]][::2] == ["Refund 12", "And 13"]
    assert (run["id"], run["usage"]["input_tokens"], run["outcome"]["success"]) == ("ticket", 12, False)


def test_the_async_client_takes_a_conversation_and_a_local_time(served, client_env):
    async def chat():
        async with AsyncFilmroom(served.slug) as room:
            async with room.run("And 13", conversation="ticket") as run:
                await run.report(exchange("And 13"))
            local = NOON.astimezone().replace(tzinfo=None)
            await room.report(exchange("Refund 12"), conversation="ticket", started_at=local)

    run_async(chat())
    [run] = served.runs()
    assert [message["content"] for message in run["messages"]][::2] == ["Refund 12", "And 13"]
    assert datetime.fromisoformat(run["started_at"]) == NOON


def test_over_mcp_a_model_corrects_its_own_verdict_on_a_conversation_but_not_a_checks(served, connect):
    async def report(client, call):
        context = await call("get_context", task="Refund 12", conversation="ticket")
        told = {"task": "Refund 12", "account": "Refunded.", "context_id": context.split()[-1]}
        told |= {"conversation": "ticket", "started_at": NOON.isoformat(), "usage": {"cost": 0.25}}
        await call("report_outcome", **told, success=True)
        await call("report_outcome", **told, success=False)
        assert served.runs()[0]["outcome"]["success"] is False
        served.ask("PUT", "/runs/ticket/outcome", success=False, source="check")
        await call("report_outcome", **told, success=True)

    talk(mcp_server.build(connect()), report)
    [run] = served.runs()
    assert (run["outcome"]["source"], run["usage"]["cost"], len(run["messages"])) == ("check", 0.25, 2)
    assert datetime.fromisoformat(run["started_at"]) == NOON
