"""The base of every page's forms. Each page family keeps its own in a `forms.py` beside its views."""

from collections.abc import Mapping
from typing import Any, Self

from django import forms
from django.core.exceptions import NON_FIELD_ERRORS

from playbooks.errors import Invalid


class Form(forms.Form):
    """Checks the shape of what a page sent. Whether it is allowed is for the rule that gets the values."""

    @classmethod
    def read(cls, data: Mapping[str, Any], files: Any = None, **options: Any) -> Self:
        """The valid form. Otherwise raises `Invalid`, which the page shows beside what was typed."""
        form = cls(data, files, **options)
        if not form.is_valid():
            raise Invalid(" ".join(form._sentences()))
        return form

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


class Flag(forms.Field):
    """True if it was sent at all, as a ticked box or a named button is."""

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, **options)

    def to_python(self, value: Any) -> bool:
        return value is not None
