import json
from datetime import UTC, datetime

from playbooks.traces.trace import Usage
from tests.fixtures.traces import outline, read_records

ASK = {"role": "user", "content": "Find 7"}
TEN = datetime(2026, 5, 1, 10, tzinfo=UTC)
FIND = {"type": "function", "function": {"name": "find"}}


def generation(id_, **fields):
    return {"id": id_, "type": "GENERATION", "startTime": "2026-05-01T10:00:01Z", "input": [ASK], **fields}


def test_a_langfuse_trace_gives_its_session_user_version_time_and_usage():
    head = {"id": "t", "sessionId": "chat", "userId": "ann", "release": "v7", "timestamp": TEN.isoformat()}
    spent = {
        "usageDetails": {"input": 5, "input_cache_read": 90, "output": 3, "total": 98},
        "totalCost": 0.25,
    }
    observations = [
        generation("wrapper", output="Here", **spent),
        generation(
            "inner", output="Here", parentObservationId="wrapper", metadata={"tools": [FIND]}, **spent
        ),
        generation(
            "old", usage={"input": 5, "output": 1}, calculatedTotalCost=0.5, endTime="2026-05-01T10:00:04Z"
        ),
    ]
    trace = read_records({**head, "observations": observations})
    assert (trace.conversation, trace.user, trace.agent_version, trace.started_at) == (
        "chat",
        "ann",
        "v7",
        TEN,
    )
    assert trace.usage == Usage(100, 4, 0.75, 4)
    assert [tool["name"] for tool in trace.tools] == ["find"]


def test_a_langfuse_tool_is_named_by_its_spans_attributes():
    attributes = {"ai.toolCall.name": "find", "ai.toolCall.id": "c"}
    tool = {"id": "2", "type": "TOOL", "name": "ai.toolCall", "output": "Here", "startTime": "2026-05-02"}
    observations = [
        generation("1", output=[{"toolCallId": "c", "toolName": "find", "args": "{}"}]),
        {**tool, "metadata": json.dumps({"attributes": attributes})},
    ]
    trace = read_records({"id": "t", "observations": observations})
    assert outline(trace.messages) == ["user: Find 7", "calls find {}", "find gave: Here"]


def test_a_recorded_message_of_an_unknown_role_is_kept_and_is_not_the_users():
    history = [ASK, {"role": "critic", "content": "Too slow"}]
    trace = read_records({"id": "t", "observations": [generation(n, input=history) for n in "12"]})
    assert outline(trace.messages) == ["user: Find 7", "unread: critic"]


def test_a_langsmith_thread_is_the_conversation_and_its_project_is_not():
    def runs(**metadata):
        shared = {"trace_id": "t", "session_id": "project", "prompt_tokens": 9, "total_cost": "0.5"}
        root = {
            "id": "t",
            "run_type": "chain",
            "start_time": "2026-05-01T10:00:00",
            "extra": {"metadata": metadata},
        }
        call = {"id": "m", "run_type": "llm", "parent_run_id": "t", "start_time": "2026-05-01T10:00:02"}
        call |= {"inputs": {"messages": [ASK]}, "extra": {"invocation_params": {"tools": [FIND]}}}
        return {**shared, **root}, {**shared, **call}

    trace = read_records(*runs(thread_id="chat", user_id="ann", revision_id="v7"))
    assert (trace.conversation, trace.user, trace.agent_version, trace.started_at) == (
        "chat",
        "ann",
        "v7",
        TEN,
    )
    assert (trace.usage, trace.tools[0]["name"]) == (Usage(9, None, 0.5, 2), "find")
    assert read_records(*runs()).conversation == ""


def test_a_result_that_a_tracer_wrote_as_a_json_string_is_not_the_users_words():
    blocks = json.dumps([{"type": "tool_result", "tool_use_id": "c", "content": "Here"}])
    history = [
        ASK,
        {"role": "assistant", "tool_calls": [{"id": "c", **FIND}]},
        {"role": "user", "content": blocks},
    ]
    trace = read_records({"id": "t", "observations": [generation("1", input=history)]})
    assert outline(trace.messages) == ["user: Find 7", "calls find {}", "find gave: Here"]
