from django import forms

from filmroom.web.forms import Flag, Form, Id, Text
from playbooks.runs import backlog


class FilesInput(forms.FileInput):
    allow_multiple_selected = True


class PlaybookFileForm(Form):
    file = forms.Field(widget=FilesInput, required=False)


class TraceFilesForm(Form):
    files = forms.Field(widget=FilesInput, required=False)  # type: ignore[assignment]


class ProposeForm(Form):
    restore = Flag()


class ReflectForm(Form):
    choice = Text()
    sample = Id(label="The sample's size", required=False)

    def clean_sample(self) -> int:
        size = self.cleaned_data["sample"]
        return backlog.SAMPLE if size is None else size
