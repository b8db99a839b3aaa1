from django.core.exceptions import ValidationError
from django.utils.text import slugify

from filmroom.web.forms import Form, Text


class PlaybookForm(Form):
    name = Text(strip=True)
    slug = Text(strip=True, label="Short name")

    def clean_slug(self) -> str:
        slug = self.cleaned_data["slug"] or slugify(self.cleaned_data["name"])[:64]
        if not slug:
            raise ValidationError("Give it one of Latin letters, digits and hyphens. Agents use it in URLs.")
        return slug
