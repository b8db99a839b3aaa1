import pytest

from agents import llm
from agents.experiments import generator
from tests.fixtures.model import UseTool
from tests.fixtures.playbooks import add_entry, fresh

LOOKUP = llm.Tool("get_order", "Look an order up.", {"type": "object", "properties": {}})


def chosen():
    return llm.model_for(None, "generator")


def test_it_returns_reasoning_an_answer_and_only_keys_that_it_was_given(db, model):
    model.script("generator", {"explanation": "By the rule.", "cited": ["[str-1]", "str-9"], "answer": 14})
    work = generator.attempt(chosen(), "What is the fine?", "[str-1] Twice the days.", ["str-1", "str-2"])
    assert (work.answer, work.reasoning, work.cited) == ("14", "By the rule.", ["str-1"])
    assert "Twice the days." in model.asked("generator")[0].system


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_it_uses_tools_over_several_turns(db, model, provider):
    model.use(provider)
    done = "I checked [str-10].\n**Answer:** shipped"
    model.script("generator", UseTool("guess"), UseTool("get_order", {"id": 7}), done)
    work = generator.attempt(
        chosen(), "Where is 7?", "…", ["str-1", "str-10"], tools=[LOOKUP], run_tool=lambda c: str(c.arguments)
    )
    results = [(m["content"], m.get("is_error")) for m in work.messages if m["role"] == "tool"]
    assert results == [("Error: There is no tool named guess.", True), ("{'id': 7}", None)]
    assert (work.answer, work.cited) == ("shipped", ["str-10"])
    assert "{'id': 7}" in model.asked("generator")[-1].user


def test_endless_tool_use_is_a_failure(db, model):
    model.always("generator", UseTool("get_order"))
    with pytest.raises(llm.BadReply, match="after 3 turns"):
        generator.act(chosen(), "", "Go.", [LOOKUP], lambda call: "ok", most_turns=3)


def test_a_small_model_gets_few_entries_unless_the_playbook_says_otherwise(playbook, model):
    small = llm.parse_model("openai:small")
    for thing in ("an order", "a deposit", "a ticket", "a fee"):
        add_entry(playbook, f"When refunding {thing}, look it up.")

    def served(model):
        return len(generator.context_for(playbook, "Refund my order", model).served)

    assert fresh(playbook).selection == "auto"
    assert 1 <= served(small) <= 2
    playbook.selection = "full"
    assert served(small) == 4


def test_it_asks_for_the_answer_and_then_an_explanation(db, model):
    model.script("generator", {"answer": "14", "explanation": "By the rule.", "cited": []})
    generator.attempt(chosen(), "What is the fine?")
    asked = model.asked("generator")[0]
    fields = asked.body["output_config"]["format"]["schema"]["properties"]
    assert list(fields) == ["answer", "explanation", "cited"]
    assert "reasoning" not in asked.text
