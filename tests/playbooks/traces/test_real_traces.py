import pytest

from playbooks.traces import Flaw, Trace, read_traces
from playbooks.traces.messages import looks_like_error, normalise_messages


def read(shared_data, name):
    with (shared_data / "traces" / name).open("rb") as stream:
        return list(read_traces(stream))


def calls(trace):
    return [call["function"]["name"] for message in trace.messages for call in message.get("tool_calls", [])]


def results(trace):
    return [message for message in trace.messages if message["role"] == "tool"]


def test_the_270_tau_runs_give_their_counts_and_distinct_ids(shared_data):
    ids = set()
    for name, expected in {
        "tau-bench_gpt-4o-airline": (200, 84, 1164, 73),
        "tau2_gpt-4.1_airline": (20, 10, 148, 1),
        "tau2_toolorchestra_airline": (50, 28, 581, 6),
    }.items():
        runs = read(shared_data, f"{name}.json.gz")
        answers = [result for run in runs for result in results(run)]
        successes = sum(run.outcome.success for run in runs)
        assert (len(runs), successes, len(answers), sum(map(looks_like_error, answers))) == expected
        for run in runs:
            assert calls(run) == [result["name"] for result in results(run)]
            assert run.messages[0]["content"].startswith("# Airline Agent Policy")
            assert normalise_messages(run.messages) == run.messages
            assert run.task and not run.outcome.feedback and not run.tags
            ids.add(run.id)
    assert len(ids) == 270


# Roles by first letter: system, user, assistant, tool.
@pytest.mark.parametrize(
    ("name", "task", "roles", "tools", "result"),
    [
        (
            "langfuse/claude-agent-2025-12-22",
            "What's the weather",
            "suatta",
            ["mcp__weather__get_weather"] * 2,
            "Weather in Berlin",
        ),
        ("langfuse/openai-agents-2025-09-30", "What's the weather", "suata", ["get_weather"], "The weather"),
        ("langfuse/langgraph-python-2025-08-22", "Search the web", "uuata", ["Web-Search"], '[{"url"'),
        ("langfuse/google-adk-2025-08-28", "hi", "suata", ["say_hello"], '{"greeting"'),
        (
            "langfuse/microsoft-agent-2025-12-17",
            "What's the weather",
            "suata",
            ["get_weather"],
            "The weather",
        ),
        ("otel/tempo_export", "list all helm", "suata", ["helm_list_releases"], "NAME"),
        ("otel/jaeger_helm", "list all Helm", "suata", ["helm_list_releases"], "NAME"),
        ("otel/rag_earnings_agent", "what was meta's", "ua", [], ""),
        ("atif/letta_tool-calls", "Inspect the", "uatta", ["shell", "delegate"], "README.md"),
        ("atif/letta_cleanup", "Run the check", "suatsa", ["check"], "Check complete"),
        ("atif/nemo_example02", "What is 3 + 4?", "uata", ["calculator__add"], "7"),
        ("langsmith/wrap_openai", "howdy", "ua", [], ""),
    ],
)
def test_a_tracers_export_has_task_calls_and_results_in_place(shared_data, name, task, roles, tools, result):
    [trace] = read(shared_data, f"{name}.json")
    assert trace.task.startswith(task) and trace.outcome is None
    assert "".join(message["role"][0] for message in trace.messages) == roles
    assert calls(trace) == [message["name"] for message in results(trace)] == tools
    assert "".join(message["content"] for message in results(trace)).startswith(result)


@pytest.mark.parametrize(
    ("name", "count", "bad_lines"),
    [
        ("representative_messages", 2, []),
        ("todowrite_examples", 3, []),
        ("edge_cases", 3, [10, 11, 13, 14, 15, 16]),
    ],
)
def test_claude_code_transcripts_give_their_counts(shared_data, name, count, bad_lines):
    found = read(shared_data, f"claude-code/{name}.jsonl")
    [trace] = [item for item in found if isinstance(item, Trace)]
    assert len(calls(trace)) == count
    assert [item.where.split(",")[0] for item in found if isinstance(item, Flaw)] == [
        f"line {n}" for n in bad_lines
    ]
