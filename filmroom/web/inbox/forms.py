"""What the inbox sends. Every request carries the filters, and every action the rows that are on screen."""

import re
from collections.abc import Sequence
from typing import Any

from django import forms

from filmroom.web.forms import ConfirmForm, Flag, Form, Id, Text, Texts, WordingForm
from playbooks.errors import Invalid
from playbooks.models import Delta, Playbook
from playbooks.review import queue


class Versions(Texts):
    """Deltas with the versions that the page showed, as `format_versions` writes them."""

    def clean(self, value: Any) -> dict[int, int]:
        pairs = [word.partition(":") for word in " ".join(super().clean(value)).split()]
        number = Id()
        return {number.clean(pk): number.clean(version) for pk, _, version in pairs}


def format_versions(deltas: Sequence[Delta]) -> str:
    return " ".join(f"{delta.pk}:{delta.version}" for delta in deltas)


def check_row_keys(*keys: str) -> None:
    for key in keys:
        if not re.fullmatch("[db][0-9]{1,18}", key):
            raise forms.ValidationError(f"{key!r} is not the key of a row, such as d12.")


class FilterForm(Form):
    status = Text()
    op = Text()
    show = Text()
    q = Text(strip=True)
    batch = Id(required=False)

    def filters(self) -> queue.Filters:
        return queue.Filters(**{name: self.cleaned_data[name] for name in FilterForm.base_fields})


class ScreenForm(FilterForm):
    at = Text(validators=[check_row_keys])  # The row whose card is open.
    picked = Texts(validators=[lambda keys: check_row_keys(*keys)])
    shown = Texts()
    more = Flag()

    def clean_shown(self) -> dict[str, str]:
        """Each row's key, with the stamp that it was drawn with."""
        rows = [row.partition(":") for row in self.cleaned_data["shown"]]
        stamps = {key: stamp for key, _, stamp in rows}
        check_row_keys(*stamps)
        return stamps


class CardForm(ScreenForm):
    delta = Id(required=False)
    whole = Id(required=False)  # A batch, as one card.

    def key(self) -> str:
        for prefix, name in (("d", "delta"), ("b", "whole")):
            if self.cleaned_data[name] is not None:
                return f"{prefix}{self.cleaned_data[name]}"
        return ""


class SelectionForm(ScreenForm):
    scope = Text()
    deltas = Versions()
    alike = Versions()

    def chosen(self, playbook: Playbook, *, whole_groups: bool = False) -> dict[int, int]:
        """The deltas that a reviewer means, with their versions: the ticked rows, or else the card's."""
        sent = self.cleaned_data
        if sent["picked"] and sent["scope"] != "card":
            return queue.versions_in(playbook, self.filters(), sent["picked"], whole_groups=whole_groups)
        if on_card := sent["deltas"] | sent["alike"]:
            return on_card
        raise Invalid("Choose a delta first.")


class DecisionForm(SelectionForm, WordingForm):
    action = forms.ChoiceField(
        choices=[(a, a) for a in ("approve", "carry", "repropose", "reject", "delete")]
    )
    reason = Text()
    own_reason = Text()
    editing = Flag()
    save = Flag()  # Keep the edit, and decide later.
    saw = Text()  # The text on the card, to show beside the new one after a conflict.


class UndoForm(ScreenForm, ConfirmForm):
    undo = Versions()


class CommentForm(Form):
    text = Text()
