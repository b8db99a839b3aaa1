from django import forms

from filmroom.web.forms import Form, Id, Text, Texts


class ToolForm(Form):
    name = Text()


class PathsForm(Form):
    paths = Texts()

    def clean_paths(self) -> list[str]:
        """A text area sends one path to a line, and each ticked box sends one."""
        lines = "\n".join(self.cleaned_data["paths"]).splitlines()
        paths = [line.strip() for line in lines if line.strip()]
        if not paths:
            raise forms.ValidationError(
                "Name at least one field, as a JSONPath such as $.items[*].avatar_url."
            )
        return paths


class NewRuleForm(PathsForm):
    tool = Text(strip=True)
    action = Text()


class EditRuleForm(PathsForm):
    version = Id()
