from typing import Any

from django import forms

from agents.gate.models import GateSettings
from filmroom.web.forms import Choice, Flag, Form, Text

PERIODS = ("7", "30", "90")


class PeriodForm(Form):
    days = Choice(PERIODS, default="30")


# The labels are the settings' names, which the rule's own refusals use too.
class ThresholdForm(Form):
    preload_threshold = forms.FloatField(label="preload_threshold", required=False)
    reset = Flag()

    def clean(self) -> None:
        if self.cleaned_data["reset"]:
            self.cleaned_data["preload_threshold"] = None


class SettingsForm(Form):
    scorer = Text(strip=True)
    model = Text(strip=True)
    shadow = Flag()
    prompt_cache = Flag()
    preload_threshold = forms.FloatField(label="preload_threshold", required=False)
    field_threshold = forms.FloatField(label="field_threshold", required=False)
    input_price = forms.FloatField(label="input_price", required=False)

    @classmethod
    def shown(cls, chosen: GateSettings) -> dict[str, Any]:
        return {name: getattr(chosen, name) for name in cls.base_fields}
