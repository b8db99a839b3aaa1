from typing import Any

from django import forms

from filmroom.web.forms import ConfirmForm, Form, Id, Text
from playbooks.errors import Invalid


class CompareForm(Form):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.fields = {"from": Id(), "to": Id()}  # A class cannot declare `from`, which is a keyword.


class RollbackForm(ConfirmForm):
    saw = Id()  # The release that was live in the preview.


class RolloutForm(Form):
    release = Id(required=False, max_value=10**9)


class PromoteForm(Form):
    release = Id(max_value=10**9)
    percent = forms.FloatField(label="Share, in percent", required=False, min_value=0, max_value=100)
    saw = Text()  # The rollout as the page showed it.

    def share(self) -> float | None:
        """An empty box is refused, since taking it for "everyone" would promote by accident."""
        if "percent" not in self.data:
            return None
        if self.cleaned_data["percent"] is None:
            raise Invalid("Give the share of conversations that the canary gets.")
        return self.cleaned_data["percent"] / 100


class DownloadForm(Form):
    format = Text(empty_value="ace")
