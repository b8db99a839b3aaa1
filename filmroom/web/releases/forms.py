from typing import Any

from filmroom.web.forms import ConfirmForm, Form, Id, Text


class CompareForm(Form):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.fields = {"from": Id(), "to": Id()}  # A class cannot declare `from`, which is a keyword.


class RollbackForm(ConfirmForm):
    saw = Id()  # The release that was live in the preview.


class DownloadForm(Form):
    format = Text(empty_value="ace")
