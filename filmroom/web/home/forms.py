from typing import Any

from django.core.exceptions import ValidationError
from django.utils.text import slugify

from filmroom.web.forms import Choice, Form, Text
from playbooks import catalog


class PlaybookForm(Form):
    name = Text(strip=True)
    slug = Text(strip=True, label="Short name")
    success_means = Text(strip=True)
    use = Choice(["production", "trial"], "trial")

    def clean_slug(self) -> str:
        slug = self.cleaned_data["slug"] or slugify(self.cleaned_data["name"])[:64]
        if not slug:
            raise ValidationError("Give it one of Latin letters, digits and hyphens. Agents use it in URLs.")
        return slug

    def settings(self) -> dict[str, Any]:
        suggested = catalog.SUGGESTED if self.cleaned_data["use"] == "production" else {}
        return {name: self.cleaned_data[name] for name in ("name", "success_means")} | suggested
