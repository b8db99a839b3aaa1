"""The conversations here are model-written."""

import pytest

from playbooks.text.titles import find_request, write_title


def chat(*turns):
    """The user and the agent take turns. A turn that ends in () is a tool call."""
    messages = [{"role": "system", "content": "You answer for a shop."}]
    for number, text in enumerate(turns):
        message = {"role": "assistant" if number % 2 else "user", "content": text}
        if text.endswith("()"):
            message |= {"content": "", "tool_calls": [{"function": {"name": text[:-2], "arguments": "{}"}}]}
        messages.append(message)
    return messages


@pytest.mark.parametrize(
    ("greeting", "reply", "wanted"),
    [
        ("Hi", "Hello! How can I help?", "My parcel never arrived"),
        ("Hello there!", "Hi there! What can I do for you?", "Cancel my order"),
        ("Good afternoon", "Good afternoon, Ada. How can I help?", "Refund order 7"),
        ("Hi, how are you?", "Fine, thanks. How can I help you?", "I was charged twice this month"),
        ("Good afternoon, I hope you're doing well!", "I am, and I hope you are.", "Cancel my order"),
        ("Hello, I have a quick question", "What is your question?", "Can I change my seat?"),
        ("Bonjour, comment allez-vous ?", "Très bien, merci.", "Mon colis est perdu"),
        ("👋", "look_up_customer()", "Where is my order?"),
        ("Guten Morgen!", "Guten Morgen! Wie kann ich helfen?", "Ich möchte meine Bestellung stornieren"),
        ("Здравствуйте", "Здравствуйте! Чем могу помочь?", "Хочу вернуть товар"),
        ("你好", "你好！有什么可以帮您？", "我要取消订单"),
        ("こんにちは", "こんにちは。ご用件をどうぞ。", "注文をキャンセルしたいです"),
        ("안녕하세요", "안녕하세요! 무엇을 도와드릴까요?", "주문을 취소하고 싶어요"),
        ("مرحبا", "مرحبا! كيف أساعدك؟", "أريد إلغاء طلبي من فضلك"),
    ],
)
def test_a_greeting_is_passed_over(greeting, reply, wanted):
    messages = chat(greeting, reply, wanted, "Done.", "Thanks!")
    assert find_request(messages) == write_title("", messages) == write_title(greeting, messages) == wanted


@pytest.mark.parametrize(
    ("turns", "title"),
    [
        (["Refund please", "refund_order()", "Thank you so much, that was quick"], "Refund please"),
        (["退款", "好的，请问要退款哪个订单？", "A7"], "退款"),
        (["Cancel order", "Which order?", "The one with the mug"], "Cancel order · The one with the mug"),
        (
            ["Hello, about my booking", "Go on.", "Can I change my seat on the way home?"],
            "Hello, about my booking · Can I change my seat on the way home?",
        ),
        (
            [
                "Hi, I need to cancel my flight, please.",
                "Your id?",
                "Sure, it is sophia_7557, booked on May 17",
            ],
            "Hi, I need to cancel my flight, please.",
        ),
        (["Hi, I need a refund", "Sure. Which order?", "41"], "Hi, I need a refund"),
        (["Hi", "Hello!"], "Hi"),
        ([], ""),
    ],
)
def test_a_short_request_is_kept(turns, title):
    assert write_title("", chat(*turns)) == title


def test_a_stated_task_is_the_title_on_one_line():
    title = write_title("Ticket 7:\n" + "late " * 100, chat("Hi", "Hello!", "My parcel never arrived"))
    assert (title[:19], title[-1], len(title)) == ("Ticket 7: late late", "…", 200)


@pytest.mark.parametrize(
    ("said", "title"),
    [
        ("<user_query>Cancel my order</user_query>", "Cancel my order"),
        ("<ticket>\nCancel my order\n</ticket>\nBe brief.", "Cancel my order Be brief."),
        ("Why is <b>this</b> bold?", "Why is <b>this</b> bold?"),
        ("The mail says Dear <first_name>", "The mail says Dear <first_name>"),
        ("<user_query></user_query>", "<user_query></user_query>"),
    ],
)
def test_a_title_loses_only_the_tags_that_wrap_it(said, title):
    assert write_title("", chat(said)) == write_title(said, []) == title
