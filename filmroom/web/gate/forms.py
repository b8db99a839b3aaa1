from typing import Any

from django import forms

from agents.gate.models import GateSettings
from filmroom.web.forms import Choice, Flag, Form, Text

PERIODS = ("7", "30", "90")


class PeriodForm(Form):
    days = Choice(PERIODS, default="30")


class ThresholdForm(Form):
    preload_threshold = forms.FloatField(label="Threshold for entries", required=False)
    reset = Flag()

    def clean(self) -> None:
        if self.cleaned_data["reset"]:
            self.cleaned_data["preload_threshold"] = None


class SettingsForm(Form):
    scorer = Text(strip=True)
    model = Text(strip=True)
    shadow = Flag()
    prompt_cache = Flag()
    preload_threshold = forms.FloatField(label="Threshold for entries", required=False)
    field_threshold = forms.FloatField(label="Threshold for fields", required=False)
    input_price = forms.FloatField(label="Input price", required=False)

    @classmethod
    def shown(cls, chosen: GateSettings) -> dict[str, Any]:
        return {name: getattr(chosen, name) for name in cls.base_fields}
