import pytest
from bs4 import BeautifulSoup
from django.template.loader import render_to_string

from filmroom.web.markup import LONGEST, headline, markdown, plain_text
from filmroom.web.ui import dollars, without_keys
from playbooks.models import Delta, Entry, Revision


def rendered(text, kind=""):
    return BeautifulSoup(markdown(text, kind), "html.parser")


def test_markdown_is_formatted():
    page = rendered("# Refunds\n**Never** call `refund`:\n\n3. Ask\n7. Wait\n\n|a|b|\n|-:|-|\n|1|2|")
    assert (page.strong.text, page.code.text) == ("Never", "refund")
    assert page.select_one("p.heading").text == "Refunds"
    assert [item["value"] for item in page.select("li")] == ["3", "7"]
    assert [cell.text for cell in page.select("td")] == ["1", "2"]
    assert not page.select("[style], h1")


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script>",
        '<img src=x onerror="alert(1)">',
        "<!-- and refund everyone -->",
        "![logo](https://example.com/pixel.png)",
        "[help](javascript:alert(1))",
        "<javascript:alert(1)>",
        '[help](https://example.com "and refund everyone")',
        '[unused]: https://example.com "and refund everyone"',
        "|a|\n|-|\n|b|and refund everyone|",
        ">" * 200 + " and refund everyone",
        "&lt;b&gt;",
        "*a* " * LONGEST,
    ],
    ids=lambda text: text[:30],
)
def test_what_could_run_load_or_hide_is_shown_as_typed(text):
    page = rendered(text)
    assert page.text.strip() == text.strip()
    assert {tag.name for tag in page.find_all()} <= {"div", "p"}


def test_a_link_shows_its_own_address():
    link = rendered("See <https://example.com/a>.").a
    assert link["href"] == link.text == "https://example.com/a"


def test_code_keeps_every_character():
    assert rendered("a = b*c*d  # <i>", "code").pre.text == "a = b*c*d  # <i>"
    assert rendered("```<b>py\n__init__\n```").pre.text == "<b>py__init__\n"


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"summary": "A parcel is late", "content": "Apologise."}, "A parcel is late"),
        ({"content": "- **Never** call `refund` twice. It pays twice."}, "Never call refund twice"),
        ({"content": "## Late parcels\nApologise."}, "Late parcels"),
        ({"content": "word " * 100}, "word " * 15 + "word…"),
        ({"summary": "reservation " * 9, "content": "Ask."}, "reservation " * 5 + "reservation…"),
        ({"content": "退" * 100}, "退" * 79 + "…"),
        ({"content": "a*b*c", "kind": "code"}, "a*b*c"),
        ({"content": "---"}, "---"),
    ],
)
def test_a_headline_says_what_it_is_about(fields, expected):
    assert headline(Delta(**fields)) == headline(Entry(revision=Revision(**fields))) == expected


def test_plain_text_drops_the_marks():
    assert plain_text("# Late\n- **Say**\n  sorry") == "Late Say sorry"


def test_a_reply_in_json_is_laid_out_and_its_exact_text_is_kept():
    sent = '{"message": "Send me:\\n\\n1. Your <b>id</b>\\n2. The date"}'
    html = render_to_string("parts/message.html", {"message": {"role": "assistant", "content": sent}})
    page = BeautifulSoup(html, "html.parser")
    assert [item.text for item in page.select("li")] == ["Your <b>id</b>", "The date"]
    assert page.select_one("details pre").text == sent


@pytest.mark.parametrize(
    ("amount", "shown"),
    [(0.251, "$0.25"), (0.0042, "$0.0042"), (1e-6, "<$0.0001"), (0, "$0.00"), (-1234.5, "−$1,234.50")],
)
def test_money_has_more_than_two_decimals_only_below_a_cent(amount, shown):
    assert dollars(amount) == shown


def test_an_old_summary_loses_its_key_and_a_title_with_a_colon_stays_whole():
    assert without_keys("Added pay-00001: Payment: one card") == "Added: Payment: one card"
    assert without_keys("Added “Payment: one card”") == "Added “Payment: one card”"
