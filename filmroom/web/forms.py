"""The forms and fields that several pages share. A page family keeps its own in a `forms.py` by its views."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

from django import forms
from django.core.exceptions import NON_FIELD_ERRORS

from playbooks.errors import Invalid
from playbooks.review.drafts import Draft


class Form(forms.Form):
    """Checks the shape of what a page sent. Whether it is allowed is for the rule that gets the values."""

    @classmethod
    def read(cls, data: Mapping[str, Any], files: Any = None, **options: Any) -> Self:
        """The valid form. Otherwise raises `Invalid`, which the page shows beside what was typed."""
        form = cls(data, files, **options)
        if not form.is_valid():
            raise Invalid(" ".join(form._sentences()))
        return form

    @contextmanager
    def labelled_refusals(self) -> Iterator[None]:
        """A rule starts its refusal with a setting's name in the API. Put the page's label in its place."""
        try:
            yield
        except Invalid as refusal:
            name, _, reason = str(refusal).partition(": ")
            if name not in self.fields:
                raise
            raise Invalid(f"{self[name].label}: {reason}") from None

    def _sentences(self) -> list[str]:
        return [
            str(message) if name == NON_FIELD_ERRORS else f"{self[name].label}: {message}"
            for name, messages in self.errors.items()
            for message in messages
        ]


class Text(forms.CharField):
    """Optional text, kept as it was typed: leading spaces can be part of an entry's code."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"required": False, "strip": False, **options})


class Id(forms.IntegerField):
    """A row's id or a version, within the range that PostgreSQL can compare."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"min_value": 0, "max_value": 2**63 - 1, **options})


class Ids(Text):
    """Ids with spaces between them."""

    def clean(self, value: str | None) -> list[int]:
        return [Id().clean(word) for word in super().clean(value).split()]


class Flag(forms.Field):
    """True if it was sent at all, as a ticked box or a named button is."""

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, **options)

    def to_python(self, value: Any) -> bool:
        return value is not None


class Choice(forms.Field):
    """One of a page's tabs or filters. An unknown value, as from an old link, means the default."""

    def __init__(self, choices: Collection[str], default: str = "") -> None:
        super().__init__(required=False)
        self.choices, self.default = choices, default

    def to_python(self, value: Any) -> str:
        return value if value in self.choices else self.default


class Texts(forms.Field):
    """Every value sent under one name, as by a column of tick boxes."""

    widget = forms.MultipleHiddenInput

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"required": False, **options})

    def to_python(self, value: Any) -> list[str]:
        return [each for each in value or [] if each]


class PageForm(Form):
    page = forms.IntegerField(required=False, max_value=10**9)

    def number(self) -> int:
        """A page number that cannot be read means the first page."""
        if self.is_valid() and self.cleaned_data["page"] is not None:
            return self.cleaned_data["page"]
        return 1


class ConfirmForm(Form):
    """For a write that may publish a release. The collapse guard's dialog sends it again with `confirm`."""

    confirm = Flag()


class WordingForm(ConfirmForm):
    """Reads `parts/wording_fields.html`, and in `base` the revisions that the author saw."""

    section = Text()
    kind = Text()
    summary = Text()
    content = Text()
    pinned = Flag()
    base = Ids()

    def draft(self, op: str = "", targets: Sequence[str] = ()) -> Draft:
        """A field that the page did not have is left as the first target has it."""
        sent = [name for name in ("section", "kind", "summary", "content", "base") if name in self.data]
        if "kind" in sent:  # An unticked box sends nothing, so its neighbour shows that it was there.
            sent.append("pinned")
        return Draft(op, targets, **{name: self.cleaned_data[name] for name in sent})
