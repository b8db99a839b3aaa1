import pytest

from agents.gate.fields.text import words


@pytest.mark.parametrize(
    ("name", "sentence", "share"),
    [
        ("deliveredAt", "Refund within 30 days of delivery.", 1),
        ("shipment", "Has it shipped?", 1),
        ("cancellation_policies", "The policy lets gold members cancel.", 1),
        ("payment_method", "Ask how they are paying.", 0.5),
        ("thumbnail_url", "Refund within 30 days of delivery.", 0),
    ],
)
def test_a_name_is_found_in_other_forms_of_its_words(name, sentence, share):
    assert words.Prose([sentence]).share(words.stems(name)) == share
