import re
import sys

from mcp import Client, StdioServerParameters

from filmroom_client import mcp_server
from tests.fixtures.loops import run_async


def talk(server, conversation):
    async def connected():
        async with Client(server) as client:

            async def call(name, **arguments):
                result = await client.call_tool(name, arguments)
                return ("ERROR " if result.is_error else "") + result.content[0].text

            return await conversation(client, call)

    return run_async(connected())


def test_over_stdio_even_an_admins_token_only_reads_proposes_and_reports_as_a_model(served, client_env):
    rule, document = served.approve(
        "Look the order up before a refund.",
        {"kind": "document", "summary": "Returns policy", "content": "Thirty days. " * 60 + "THE END"},
    )
    server = StdioServerParameters(
        command=sys.executable,
        args=["-m", "filmroom_client", "mcp", served.slug],
        env={**client_env, "FILMROOM_TOKEN": served.site.admin},
    )

    async def conversation(client, call):
        assert {tool.name for tool in (await client.list_tools()).tools} == {
            *("get_context", "search_playbook", "fetch_document", "fetch_payload"),
            *("propose_lesson", "report_outcome"),
        }
        context = await call("get_context", task="Refund 12")
        assert f"[{rule}] Look the order up" in context
        found = await call("search_playbook", query="thirty days")
        assert found.startswith(f"[{document}]") and "THE END" not in found
        assert "THE END" in await call("fetch_document", key=document)
        report = {"task": "Refund 12", "account": "Refunded.", "context_id": context.split()[-1]}
        await call("report_outcome", **report, success=True, source="human")
        report |= {"feedback": "Wrong order.", "expected": "Refunded 12."}
        run_id = (await call("report_outcome", **report, success=False)).split()[-1]
        lesson = {"lesson": "Repeat the number back.", "applies_when": "Refunds", "evidence": "Misheard."}
        assert "waits for a person" in await call("propose_lesson", **lesson, run_id=run_id)
        return report["context_id"]

    context_id = talk(server, conversation)
    [run] = served.runs()
    assert run["context_id"] == context_id
    assert run["outcome"] == {
        "success": False,
        "source": "model",
        "score": None,
        "feedback": "Wrong order.",
        "expected": "Refunded 12.",
    }
    [delta] = served.ask("GET", "/deltas?status=pending")["items"]
    assert (delta["content"], delta["support"], served.ask("GET", "")["release"]) == (
        "Repeat the number back.",
        1,
        1,
    )


def test_refusals_and_outages_reach_the_model_with_their_cause(served, connect, line):
    [key] = served.approve("Look the order up.")

    async def conversation(client, call):
        lesson = {"lesson": "Look it up twice.", "applies_when": "Refunds", "evidence": "Missed."}
        assert re.match(
            "ERROR .*'str-9' is not the key", await call("propose_lesson", **lesson, replaces="str-9")
        )
        await call("propose_lesson", **lesson, replaces=key)
        await call("get_context", task="Refund 12")
        line.fault = "hang up"
        assert re.search(
            "(?s)Look the order up.*not one for this task", await call("get_context", task="Other")
        )
        assert re.match("ERROR .*cannot be reached", await call("search_playbook", query="order"))
        assert "sent later" in await call("report_outcome", task="Other", account="Did it.", success=True)

    talk(mcp_server.build(connect()), conversation)
    [delta] = served.ask("GET", "/deltas?status=pending")["items"]
    assert (delta["op"], delta["targets"]) == ("revise", [key])
    line.fault = None
    connect().flush()
    assert served.runs()[0]["outcome"]["source"] == "model"
