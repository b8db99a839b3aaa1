import pytest

from playbooks.text import sentences


@pytest.mark.parametrize(
    ("whole", "part"),
    [
        ("Ask  first!", "ask first"),
        ("Ask first. Be brief.", "ask first. be brief"),
        ("Ask first. Be brief. Sign off.", "Ask first. Sign off"),
        ("先确认订单。然后退款。", "然后 退款"),
        ("पहले पूछें। फिर वापस करें।", "फिर वापस करें।"),
        ("هل تأكدت؟ أعد المبلغ.", "أعد المبلغ"),
        ("Проверь заказ. Верни деньги.", "верни деньги"),
    ],
)
def test_a_text_holds_its_own_sentences_in_any_script(whole, part):
    assert sentences.holds(whole, part)
    assert sentences.find_wholes([whole, part, "Something else."])[1:] == [[0], []]


@pytest.mark.parametrize(
    ("whole", "part"),
    [
        ("Never refund it.", "Refund it."),
        ("Never\nRefund it.", "Refund it."),
        ("Avoid risks, e.g. Force-push to main.", "Force-push to main."),
        ("Stop the service. Copy the data.", "Copy the data. Stop the service."),
        ("Use Python 3.10.", "Use Python 3.1."),
        ("Run git add .", "Run git add"),
        ("Send it now here.", "Send it nowhere."),
        ("不要确认订单。", "确认订单。"),
    ],
)
def test_part_of_a_sentence_or_another_order_is_not_held(whole, part):
    assert not sentences.holds(whole, part)
