"""What the agent's model is sent, and which model that is."""

import json

import pytest

from agents.experiments import endpoints
from agents.replays import moments
from playbooks import catalog
from playbooks.review import decisions
from playbooks.review.drafts import Draft
from playbooks.serving import context
from tests.fixtures.model import Status, UseTool
from tests.fixtures.playbooks import ADMIN, add_entry, fresh, propose
from tests.fixtures.replays import calls, conversation, failure, fix_for, stored
from tests.fixtures.replies import ADVICE

OLD = "Refund at once, whatever the customer says."


@pytest.fixture
def one(playbook, problem, replay):
    """Replays a fix on one failure, and returns the comparison."""

    def run(fix=None, **fields):
        failed = failure(playbook, problem, **fields)
        delta = fix_for(fresh(playbook), problem, [failed], **(fix or {}))
        return replay(delta, samples=1).replay.comparisons.get(moment__transcript=failed.pk)

    return run


def test_the_runs_playbook_is_swapped_out_and_nothing_later_is_sent(playbook, one, model):
    entry = add_entry(playbook, OLD)
    given = context.serve_without_gate(fresh(playbook), "Refund order 7")
    add_entry(playbook, "Sign each message as Sam.")
    messages = conversation("Refund order 7", "refund", f"You work at a shop.\n{given.text}\nBe kind.")
    fix = {"op": "revise", "targets": [entry.key]}
    assert one(fix, messages=messages, context_id=str(given.record.pk)).result == "fixed"
    [without], [changed] = model.asked("replay_without"), model.asked("replay_with")
    assert without.system.count(OLD) == 1 and without.system.replace(OLD, ADVICE) == changed.system
    assert changed.system.startswith("You work at a shop.\n# Playbook")
    assert changed.system.endswith("- Sign each message as Sam.\nBe kind.")
    assert entry.key not in without.text and changed.user == "Refund order 7"
    assert [tool["name"] for tool in changed.body["tools"]] == ["refund", "look_up"]


@pytest.mark.parametrize("citations", [True, False])
@pytest.mark.parametrize("role", ["user", "tool"])
def test_a_playbook_is_swapped_out_of_later_turns_whatever_its_entries_are_like(
    playbook, one, model, role, citations
):
    catalog.configure(playbook, ADMIN, citations=citations)
    entries = [
        add_entry(playbook, "Be curt."),
        add_entry(playbook, OLD, section="Refunds"),
        add_entry(playbook, "Ten days.", kind="document", summary="Returns"),
    ]
    text = context.serve_without_gate(fresh(playbook), "Refund order 7").text
    decisions.change_now(playbook, Draft("remove", [entry.key for entry in entries]), ADMIN)
    given = {"role": role, "content": text} | ({"tool_call_id": "c1"} if role == "tool" else {})
    messages = [
        {"role": "system", "content": "You work at a shop.\n- Be curt."},
        {"role": "user", "content": "Hello"},
        calls("get_context") if role == "tool" else {"role": "assistant", "content": "Hi!"},
        given,
        {"role": "user", "content": f"Your site says: {OLD}"},
        {"role": "assistant", "content": "Does it?"},
        {"role": "user", "content": f"{text}\nRefund order 7"},
        calls("refund", "c2"),
    ]
    one(messages=messages, line=7)
    [without], [changed] = model.asked("replay_without"), model.asked("replay_with")
    for asked in (without, changed):
        sent = json.dumps(asked.body["messages"])
        assert asked.system == "You work at a shop.\n- Be curt."
        assert sent.count(OLD) == 1 and f"Your site says: {OLD}" in sent and "Refund order 7" in sent
        assert not [word for word in ("curt", "Refunds", "Returns", "Ten days", "No result") if word in sent]
        assert sent.count("# Playbook") == sent.count(ADVICE) == (asked is changed)


def test_a_short_entry_of_a_pasted_export_is_known_by_its_key(playbook, one, model):
    key = add_entry(playbook, "Be curt.").key
    system = f"Be curt. Or not.\n[{key}] helpful=0 harmful=0 :: Be curt.\nSmile."
    one({"op": "revise", "targets": [key]}, messages=conversation("Refund order 7", "refund", system))
    sent = model.asked("replay_with")[0].system
    assert sent.startswith("Be curt. Or not.\n# Playbook") and sent.endswith(f"- {ADVICE}\nSmile.")


def test_the_mistake_behind_a_removal_is_to_have_followed_the_entry(playbook, replay):
    failed = stored(playbook, "Refund order 7", conversation("Refund order 7", "refund"), success=False)
    removal = propose(playbook, op="remove", targets=[add_entry(playbook, OLD).key], runs=[failed])
    moment = replay(removal, samples=1).replay.comparisons.get().moment
    assert moment.mistake == f"The agent followed this: {OLD}"


@pytest.mark.parametrize(("line", "index"), [(2, 2), (3, 2), (4, 4), (1, 2), (99, 4)])
def test_the_moment_is_the_agents_step_at_or_before_the_decisive_message(one, line, index):
    assert one(line=line).moment.index == index


def test_a_success_is_replayed_at_the_step_that_the_lesson_bears_on(playbook, one):
    chat = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Good morning!"}]
    good = stored(playbook, "Hello", [*chat, *conversation("Refund order 8", "refund")[1:]], success=True)
    assert one().replay.comparisons.get(moment__transcript=good.pk).moment.index == 3


def test_a_moment_is_found_again_after_its_messages_have_moved(one):
    moment = one().moment
    moment.transcript.messages.insert(1, {"role": "user", "content": "An earlier turn came late."})
    assert moments.locate(moment) == 3


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_an_untidy_history_is_sent_as_providers_insist(one, model, provider):
    model.use(provider)
    model.always("replay_with", UseTool("shop_find", {"order": 7}))
    messages = [
        {"role": "assistant", "content": "Hi!"},
        {"role": "user", "content": "Refund order 7"},
        calls("shop.find", "a:1"),
        {"role": "tool", "tool_call_id": "a:1", "content": "First"},
        calls("shop.find", "b:2"),
        {"role": "user", "content": "Well?"},
        calls("refund", "c"),
    ]
    comparison = one(messages=messages, line=6)
    sent = [m for m in model.asked("replay_with")[0].body["messages"] if m["role"] != "system"]
    wire = json.dumps(sent)
    assert sent[0]["role"] == sent[-1]["role"] == "user"
    assert (wire.count("call00200"), wire.count("call00400"), wire.count("shop_find")) == (2, 2, 2)
    assert wire.index("First") < wire.index("No result was recorded") < wire.index("Well?")
    assert comparison.steps.get(has_change=True).message["tool_calls"][0]["function"]["name"] == "shop.find"


@pytest.mark.parametrize(
    ("name", "is_signed"),
    [
        ("gemini-3-pro-preview", True),
        ("google/gemini-3.5-flash", True),
        ("gemini-flash-latest", True),
        ("gemini-2.5-pro", False),
        ("gpt-5", False),
    ],
)
def test_gemini_is_told_that_recorded_calls_have_no_thought_signature(one, model, settings, name, is_signed):
    model.use("openai")
    settings.FILMROOM_MODEL = f"openai:{name}"
    both = calls("look_up", "a")
    both["tool_calls"] += calls("look_up", "b")["tool_calls"]
    asked = {"role": "user", "content": "Refund order 7"}
    a, b, c = ({"role": "tool", "tool_call_id": call_id, "content": "Found"} for call_id in "abc")
    one(messages=[asked, both, a, b, calls("look_up", "c"), c, calls("refund", "d")], line=6)
    sent = model.asked("replay_with")[0].body["messages"]
    extras = [call.get("extra_content") for message in sent for call in message.get("tool_calls", [])]
    first = {"google": {"thought_signature": "skip_thought_signature_validator"}} if is_signed else None
    assert extras == [first, None, first]


def test_missing_definitions_are_inferred_from_stored_calls_without_their_values(playbook, one, model):
    asked = {"role": "user", "content": "Find it"}
    stored(playbook, "Find it", [asked, calls("look_up", email="kim@shop.test", tags=["a"])], tools=[])
    stored(playbook, "Find it", [asked, calls("look_up", email="lee@shop.test")], tools=[])
    assert one(tools=[]).inferred_tools == ["look_up", "refund"]
    assert model.asked("replay_with")[0].body["tools"][0]["input_schema"] == {
        "type": "object",
        "properties": {"email": {"type": "string"}, "tags": {"type": "array", "items": {"type": "string"}}},
        "required": ["email"],
    }


@pytest.mark.parametrize(
    ("provider", "recorded", "agent", "asked"),
    [
        ("anthropic", "claude-haiku-4-5", "own", "claude-haiku-4-5"),
        ("anthropic", "anthropic/claude-haiku-4-5", "own", "claude-haiku-4-5"),
        ("anthropic", "gpt-4o", "substitute", "claude-sonnet-5-5"),
        ("anthropic", "", "substitute", "claude-sonnet-5-5"),
        ("openai", "stand-in", "own", "stand-in"),
        ("openai", "gpt-4o", "substitute", "stand-in"),  # A local server would answer to any name.
    ],
)
def test_the_runs_own_model_is_used_when_it_can_be_reached(one, model, provider, recorded, agent, asked):
    model.use(provider)
    comparison = one(model=recorded)
    assert (comparison.agent, comparison.model) == (agent, f"{provider}:{asked}")
    assert model.asked("replay_with")[0].body["model"] == asked


def test_a_retired_model_gives_way_to_a_named_substitute(one, model):
    model.script("replay_without", Status(404, "model: claude-sonnet-4-5"))
    comparison = one(model="claude-sonnet-4-5")
    assert (comparison.result, comparison.agent) == ("fixed", "substitute")


def test_a_model_is_not_its_own_substitute(one, model):
    model.script("replay_with", Status(400, "Invalid tools"))
    comparison = one(model="claude-sonnet-5-5")
    assert comparison.agent == "own" and len(model.asked("replay_without")) == 1


def test_claude_is_sent_no_blank_text_or_error(one, model):
    messages = [
        {"role": "user", "content": "Refund order 7"},
        calls("look_up"),
        {"role": "tool", "tool_call_id": "c1", "content": "", "is_error": True},
        {"role": "assistant", "content": "\n"},
        {"role": "user", "content": " "},
        calls("refund", "c2"),
    ]
    one(messages=messages, line=5)
    blocks = [block for sent in model.asked("replay_with")[0].body["messages"] for block in sent["content"]]
    assert [block["content"] for block in blocks if block.get("is_error")] == ["(empty)"]
    assert all(block["text"].strip() for block in blocks if block["type"] == "text")


def test_an_endpoint_is_asked_only_if_it_takes_replays(playbook, one, listener):
    def step(request):
        has_lesson = ADVICE in json.loads(request.body)["messages"][0]["content"]
        return 200, {"answer": "", "messages": [calls("look_up" if has_lesson else "refund")]}

    listener.answer = step
    endpoints.set_endpoint(playbook, listener.url, "", ADMIN)
    assert one().agent == "substitute" and not listener.received
    endpoints.set_endpoint(playbook, listener.url, "", ADMIN, takes_replays=True)
    comparison = one(task="Refund order 9")
    assert (comparison.agent, comparison.result) == ("endpoint", "fixed")
    assert json.loads(listener.received[0].body)["replay"] is True
