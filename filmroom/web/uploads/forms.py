from django import forms

from filmroom.web.forms import Flag, Form, Id, Text
from playbooks.runs import backlog
from playbooks.transfer.plans import Options


class FilesInput(forms.FileInput):
    allow_multiple_selected = True


class PlaybookFileForm(Form):
    file = forms.Field(widget=FilesInput, required=False)


class TraceFilesForm(Form):
    files = forms.Field(widget=FilesInput, required=False)  # type: ignore[assignment]


class ImportForm(Form):
    source = Text()
    overwrite = Flag()
    pin = Flag()

    def options(self) -> Options:
        sent = self.cleaned_data
        return Options(is_upload=True, source=sent["source"], overwrite=sent["overwrite"], pin=sent["pin"])


class ProposeForm(ImportForm):
    restore = Flag()
    seen = Text()


class ReflectForm(Form):
    choice = Text()
    sample = Id(label="The sample's size", required=False)

    def clean_sample(self) -> int:
        size = self.cleaned_data["sample"]
        return backlog.SAMPLE if size is None else size
