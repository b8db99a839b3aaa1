"""What the inbox sends. Every request carries the filters, and every action the rows that are on screen."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from django import forms

from filmroom.web.forms import ConfirmForm, Flag, Form, Id, Ids, Text, Texts, WordingForm
from playbooks.errors import Invalid
from playbooks.models import Delta, Playbook
from playbooks.review import conflicts, queue
from playbooks.review.drafts import Draft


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


class Drawn(NamedTuple):
    """A row as the browser has it. See `queue.Row`."""

    stamp: str
    edition: str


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

    def clean_shown(self) -> dict[str, Drawn]:
        rows = [f"{row}::".split(":") for row in self.cleaned_data["shown"]]
        shown = {key: Drawn(stamp, edition) for key, stamp, edition, *_ in rows}
        check_row_keys(*shown)
        return shown

    def picked_editions(self) -> dict[str, str]:
        """The edition that each ticked row had when it was ticked."""
        shown = self.cleaned_data["shown"]
        return {
            key: shown[key].edition
            for key in self.cleaned_data["picked"]
            if key in shown and shown[key].edition
        }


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

    def is_bulk(self) -> bool:
        return bool(self.cleaned_data["picked"]) and self.cleaned_data["scope"] != "card"

    def chosen(self, playbook: Playbook, *, whole_groups: bool = False) -> dict[int, int]:
        """The deltas that a reviewer means, with their versions: the ticked rows, or else the card's."""
        sent = self.cleaned_data
        if self.is_bulk():
            return queue.versions_in(playbook, self.filters(), sent["picked"], whole_groups=whole_groups)
        if on_card := sent["deltas"] | sent["alike"]:
            return on_card
        raise Invalid("Choose a delta first.")


class PreviewForm(SelectionForm):
    choice = Texts()  # What to do with each look-alike, as in "12:fold".

    def clean_choice(self) -> dict[int, str]:
        pairs = (each.partition(":") for each in self.cleaned_data["choice"])
        return {Id().clean(pk): choice for pk, _, choice in pairs}


class EditForm(SelectionForm, WordingForm):
    """An editor. It also sends the wording that it began from, which tells what the reviewer changed."""

    was_section = Text()
    was_kind = Text()
    was_summary = Text()
    was_content = Text()
    was_pinned = forms.BooleanField(required=False)

    def was(self, default: conflicts.Fields) -> conflicts.Fields:
        if "was_content" not in self.data:
            return default
        sent = {name: self.cleaned_data[f"was_{name}"] for name in conflicts.LABELS}
        return conflicts.overlay(default, Draft("", **sent))


class DecisionForm(EditForm):
    action = forms.ChoiceField(
        choices=[(a, a) for a in ("approve", "carry", "repropose", "reject", "delete")]
    )
    fold = Versions()  # The look-alikes that a preview showed as folded.
    reason = Text()
    own_reason = Text()
    ahead = Text(validators=[check_row_keys])  # The row whose card the browser has put on screen already.
    editing = Flag()
    save = Flag()  # Keep the edit, and decide later.
    saw = Text()  # The text on the card, to show beside the new one after a conflict.


class UndoForm(ScreenForm, ConfirmForm):
    undo = Versions()
    decisions = Ids()  # The decisions that the page showed. With none, whichever stands is undone.


class CommentForm(Form):
    text = Text()
