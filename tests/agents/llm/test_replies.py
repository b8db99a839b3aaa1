"""Refusals, thinking and errors, in the forms that providers' documentation gives them."""

import pytest
from pydantic import BaseModel

from agents import llm
from agents.llm import refusals
from agents.models import ModelCall
from agents.refine.judge import MOST_BAD_REPLIES, Judge
from tests.fixtures.model import CutOff, Refusal, Verbatim
from tests.fixtures.playbooks import add_entry

pytestmark = pytest.mark.django_db


class Answer(BaseModel):
    word: str


def ask(question="Pick a word.", **options):
    return llm.ask("judge", "You pick words.", question, Answer, **options).word


def completion(content, finish="stop", usage=None, **more):
    message = {"role": "assistant", "content": content, **more}
    return Verbatim({"choices": [{"message": message, "finish_reason": finish}], "usage": usage})


@pytest.mark.parametrize(
    ("provider", "refusal", "reason"),
    [
        ("anthropic", Refusal("reasoning_extraction"), "reasoning_extraction"),
        ("openai", Refusal("I can't help"), "I can't help"),
        ("openai", Verbatim({"choices": [{"finish_reason": "content_filter"}]}), "content filter"),
        ("openai", Verbatim({"error": {"code": "content_filter", "message": "No"}}, 400), "content_filter"),
    ],
)
def test_a_refused_request_is_sent_once(model, settings, provider, refusal, reason):
    model.use(provider)
    model.script("judge", refusal)
    model.always("judge", {"word": "tea"})
    with pytest.raises(llm.RequestRefused, match=reason):
        ask()
    with pytest.raises(llm.RequestRefused, match="earlier try"):
        ask(max_tokens=99)
    assert len(model.requests) == 1
    assert reason in ModelCall.objects.get().error
    assert ask("Pick another.") == "tea"
    settings.FILMROOM_MODEL = f"{provider}:another"
    assert ask() == "tea"


def test_only_the_newest_refusals_are_remembered(model, monkeypatch):
    monkeypatch.setattr(refusals, "MOST_KEPT", 2)
    model.always("judge", Refusal())
    for question in ("One?", "Two?", "Three?", "Two?", "One?"):
        with pytest.raises(llm.RequestRefused):
            ask(question)
    assert [asked.user for asked in model.requests] == ["One?", "Two?", "Three?", "One?"]


@pytest.mark.parametrize(
    "content",
    [
        '<think>Perhaps {"word": "jam"}? No.</think>\n\n{"word": "tea"}',
        '\n<thought>{jam}</thought>{"word": "tea"}',
        'Perhaps {"word": "jam"}?\n</think>\n\n{"word": "tea"}',
        [
            {"type": "thinking", "thinking": [{"type": "text", "text": "{jam}"}]},
            {"type": "text", "text": '{"word": '},
            {"type": "text", "text": '"tea"}'},
        ],
    ],
)
def test_thinking_is_not_taken_for_the_answer(model, content):
    model.use("openai")
    model.script("judge", completion(content))
    assert ask() == "tea"


@pytest.mark.parametrize("word", ["<think>a</think>", "</think>"])
def test_an_answer_may_quote_the_tags(model, word):
    model.use("openai")
    model.script("judge", {"word": word})
    assert ask() == word


@pytest.mark.parametrize(
    ("first", "room"),
    [
        (completion("", "length", reasoning="Hm"), 4030),
        (completion("<think>Is it {", "length"), 4030),
        (completion("Okay, the user wants", "length"), 4030),
        (CutOff(), 60),
    ],
)
def test_a_model_cut_off_while_thinking_gets_room_to_think(model, first, room):
    model.use("openai")
    model.script("judge", first, {"word": "tea"})
    assert ask(max_tokens=30) == "tea"
    assert [asked.body["max_tokens"] for asked in model.requests] == [30, room]


def test_thinking_that_only_the_total_counts_is_paid_for(model):
    model.use("openai")
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 315}
    model.script("judge", completion('{"word": "tea"}', usage=usage))
    ask()
    assert ModelCall.objects.get().output_tokens == 305


def test_the_thinking_behind_a_tool_call_goes_back_with_its_result(model):
    model.use("openai")
    calls = [{"id": "1", "type": "function", "function": {"name": "price", "arguments": {"of": "tea"}}}]
    model.script("generator", completion(None, tool_calls=calls, reasoning_content="Look it up."), "2")
    conversation = llm.Conversation("generator", "", tools=[llm.Tool("price", "", {"type": "object"})])
    conversation.say("Tea?")
    (call,) = conversation.reply().tool_calls
    conversation.give_result(call, "2")
    conversation.reply()
    assert call.arguments == {"of": "tea"}
    assert model.requests[1].body["messages"][1]["reasoning_content"] == "Look it up."


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
@pytest.mark.parametrize(
    ("body", "failure", "cause"),
    [
        ({"error": {"code": 429, "message": "Slow down"}}, llm.TemporaryFailure, "rate limited.*Slow down"),
        ({"error": {"type": "overloaded_error", "message": "Busy"}}, llm.TemporaryFailure, "Busy"),
        ({"choices": [{"error": {"code": 502, "message": "Hung up"}}]}, llm.TemporaryFailure, "Hung up"),
        ({"choices": [{"finish_reason": "error", "message": {}}]}, llm.TemporaryFailure, "unavailable"),
        ({"error": {"code": 400, "message": "No such field"}}, llm.PermanentFailure, "No such field"),
        ({"error": "the context length is exceeded"}, llm.ContextOverflow, "too long"),
    ],
)
def test_an_error_with_status_200_is_that_error(model, provider, body, failure, cause):
    model.use(provider)
    model.script("judge", Verbatim(body))
    with pytest.raises(failure, match=cause):
        ask()
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    "body",
    [
        {"message": "The decoder prompt (length 9000) is longer than the maximum model length of 8192."},
        [{"error": {"message": "The input token count (9) exceeds the maximum number of tokens allowed."}}],
        {"message": "Input is too long for requested model."},
        {"error": "This model's maximum prompt length is 131072 but the request contains 140000 tokens."},
        {"error": {"message": "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8193"}},
        {"error": {"message": "Please reduce the length of the messages or completion."}},
    ],
)
def test_overflow_is_known_in_each_servers_words(model, body):
    model.use("openai")
    model.script("judge", Verbatim(body, 400))
    with pytest.raises(llm.ContextOverflow, match=r"\(400: [A-Z]"):
        ask()


def test_refusals_do_not_keep_the_judge_from_later_questions(playbook, model):
    model.use("openai")
    model.script("judge", *[Refusal()] * MOST_BAD_REPLIES, {"verdict": "different"})
    first, *others = (add_entry(playbook, f"Rule {n}.").current for n in range(MOST_BAD_REPLIES + 2))
    for _ in range(2):
        assert Judge(playbook).compare(first, others)[-1].verdict == "different"
    assert len(model.requests) == len(others)
