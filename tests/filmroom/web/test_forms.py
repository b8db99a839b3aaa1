import pytest
from django.http import QueryDict

from filmroom.web.forms import PageForm, WordingForm
from playbooks.errors import Invalid
from playbooks.review.drafts import Draft


def test_a_wording_states_only_the_fields_that_its_page_had():
    assert WordingForm.read(QueryDict("content=++x")).draft("add") == Draft("add", content="  x")
    whole = WordingForm.read(QueryDict("content=x&kind=rule&summary=&base=3+4")).draft("merge", ["a", "b"])
    assert whole == Draft(
        "merge", ["a", "b"], kind="rule", summary="", content="x", pinned=False, base=[3, 4]
    )


def test_a_refusal_names_the_field():
    with pytest.raises(Invalid, match="Base: Enter a whole number"):
        WordingForm.read(QueryDict("base=3+x"))


@pytest.mark.parametrize(
    ("query", "number"), [("page=7", 7), ("", 1), ("page=x", 1), ("page=" + "9" * 30, 1)]
)
def test_an_unreadable_page_number_means_the_first_page(query, number):
    assert PageForm(QueryDict(query)).number() == number
