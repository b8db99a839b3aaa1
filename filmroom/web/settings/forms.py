from typing import Any

from django import forms

from filmroom.web import versions
from filmroom.web.forms import Flag, Form, Text
from playbooks.catalog import MODEL_ROLES
from playbooks.models import Playbook
from playbooks.webhooks.models import Webhook


class SettingsForm(Form):
    """Each card of the page sends only its own fields, and the other settings stay as they are."""

    name = Text(strip=True)
    description = Text(strip=True)
    guidance = Text(strip=True)
    sections = Text()
    selection = Text(label="Which entries")
    token_budget = forms.IntegerField(label="Most tokens")
    max_entries = forms.IntegerField(label="Most entries", required=False)
    withhold_rate = forms.FloatField(label="Withhold, in percent", min_value=0, max_value=50, required=False)
    daily_cap = forms.FloatField(label="Daily spending cap", required=False)
    retention_days = forms.IntegerField(label="Days to keep the text of runs", required=False)
    success_score = forms.FloatField(label="Lowest score that is a success", required=False)
    quiet_seconds = forms.IntegerField(label="Seconds of quiet")
    screen = forms.BooleanField(label="Screen every run", required=False)
    screen_with_jev = forms.BooleanField(label="Screen with Jev", required=False)
    success_means = Text(strip=True, label="What success means")
    reflect_on = Text(label="Which runs are read closely")
    reflections_per_day = forms.IntegerField(label="Close readings a day", required=False)
    min_support = forms.IntegerField(label="Runs before a fix is proposed")
    reflect = forms.BooleanField(label="Let models read new runs", required=False)
    staged = forms.BooleanField(label="Approvals reach staging only", required=False)
    citations = forms.BooleanField(label="Ask the agent to cite entries", required=False)
    replay_first = forms.BooleanField(label="Replay each new fix first", required=False)
    replay_cap = forms.FloatField(label="Most that one replay may cost")
    forbid_self_approval = forms.BooleanField(label="Nobody approves their own change", required=False)
    redact_personal = forms.BooleanField(required=False)

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.fields = {name: field for name, field in self.fields.items() if name in self.data}
        if "model_reflector" in self.data:
            self.fields |= ModelsForm().fields

    @classmethod
    def shown(cls, playbook: Playbook) -> dict[str, Any]:
        """Each setting as its field shows it."""
        return {
            **{name: getattr(playbook, name) for name in cls.base_fields},
            **{f"model_{role}": playbook.models.get(role, "") for role in MODEL_ROLES},
            "sections": "\n".join(playbook.sections),
            "withhold_rate": float(f"{playbook.withhold_rate * 100:g}"),
        }

    def settings(self, playbook: Playbook) -> dict[str, Any]:
        """The settings that the form's author changed, as the playbook stores them."""
        changed = versions.changes(self, self.shown(playbook))
        if "withhold_rate" in changed:
            changed["withhold_rate"] = (changed["withhold_rate"] or 0) / 100
        models = {role: changed.pop(f"model_{role}", playbook.models.get(role)) for role in MODEL_ROLES}
        return changed | {"models": {role: model for role, model in models.items() if model}}


class ModelsForm(Form):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.fields = {f"model_{role}": Text(strip=True) for role in MODEL_ROLES}

    def models(self) -> dict[str, str]:
        """The model of each role that names one."""
        return {name.removeprefix("model_"): model for name, model in self.cleaned_data.items() if model}


class DeleteForm(Form):
    slug = Text(strip=True)


class TokenForm(Form):
    name = Text()
    role = Text()
    days = forms.IntegerField(required=False)


class PlaybookTokenForm(TokenForm):
    everywhere = Flag()
    listed = Flag()  # The page shows a list of tokens, which the answer must refresh.


class WebhookForm(Form):
    url = Text(strip=True, label="Address")
    on_deltas = forms.BooleanField(required=False)
    on_releases = forms.BooleanField(required=False)
    quiet_minutes = forms.IntegerField(label="Minutes between messages")

    @classmethod
    def shown(cls, hook: Webhook) -> dict[str, Any]:
        return {name: getattr(hook, name) for name in cls.base_fields}


class ExposureForm(Form):
    withhold_rate = forms.FloatField(min_value=0, max_value=50)

    def rate(self, playbook: Playbook) -> float:
        """The one being typed, or else the saved one. While withholding is off, 10% is the example."""
        typed = self.cleaned_data["withhold_rate"] / 100 if self.is_valid() else 0
        return typed or playbook.withhold_rate or 0.1


class PriceForm(Form):
    model = forms.CharField(max_length=200)
    input = forms.FloatField(min_value=0, max_value=10_000)
    output = forms.FloatField(min_value=0, max_value=10_000)
