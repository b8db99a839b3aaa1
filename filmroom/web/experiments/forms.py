from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile

from agents.experiments.models import Arm, Mode
from agents.experiments.options import Options, parse_options
from agents.experiments.tasks.task_sets import EDITABLE
from filmroom.web.forms import Flag, Form, Id, Text, Texts
from playbooks.errors import TooLarge
from playbooks.limits import MAX_BODY_BYTES, megabytes

MOST_RUNS = 1000
# The page shows a mode's own fields only, but a browser sends the hidden ones too.
ONLY_FOR = {
    "epochs": [Mode.OFFLINE],
    "val_every": [Mode.OFFLINE],
    "refine": [Mode.OFFLINE],
    "by_problems": [Mode.OFFLINE, Mode.ONLINE],
    "check_successes": [Mode.OFFLINE, Mode.ONLINE],
    "warm_from": [Mode.ONLINE],
    "against": [Mode.EVAL],
    "split": [Mode.ONLINE, Mode.EVAL],
}


class ExperimentForm(Form):
    """Has a field for each of the `Options`, which check their own values for the API and command too."""

    tasks = Text()
    mode = Text()
    labels = Flag()
    own_agent = Flag()
    reuse = Flag()
    arms = Texts()

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        for name in Options.model_fields:
            self.fields.setdefault(name, Text())

    def options(self) -> Options:
        mode = self.cleaned_data["mode"]
        values = {name: self.cleaned_data[name] for name in Options.model_fields}
        for name, modes in ONLY_FOR.items():
            if mode not in modes:
                del values[name]
        if mode == Mode.EVAL:
            values["arms"] = [arm for arm in values["arms"] if arm == Arm.Kind.NONE]
        return parse_options(values)


class ResultsForm(Form):
    arm = Text()
    seen = Text()  # The progress that the polling page already shows.


class ActionForm(Form):
    action = Text()
    cap = Text()
    max_calls = Text()


class EndpointForm(Form):
    url = Text(label="URL")
    token = Text()
    takes_replays = forms.BooleanField(required=False)


class AskForm(Form):
    task = Text()
    delta = Texts()

    def clean_delta(self) -> list[int]:
        return [Id().clean(value) for value in self.cleaned_data["delta"] if value]


class MarkForm(Form):
    verdict = forms.ChoiceField(
        choices={"right": "Right", "wrong": "Wrong"},
        error_messages=dict.fromkeys(("required", "invalid_choice"), "Choose right or wrong."),
    )
    feedback = Text()
    expected = Text()


class SplitForm(Form):
    split = Text()


class TasksForm(SplitForm):
    """Reads `experiments/task_fields.html`."""

    name = Text()
    grader = Text()
    tolerance = Text(strip=True)
    instructions = Text()
    action = Text()
    previewed = Text()

    def grader_spec(self) -> str:
        grader, tolerance = self.cleaned_data["grader"], self.cleaned_data["tolerance"]
        return f"{grader}:{tolerance}" if tolerance else grader


class FileTasksForm(TasksForm):
    file = forms.FileField(allow_empty_file=True, error_messages={"required": "Choose a file."})

    def clean_file(self) -> UploadedFile:
        file = self.cleaned_data["file"]
        if file.size > MAX_BODY_BYTES:
            limit = megabytes(MAX_BODY_BYTES)
            raise TooLarge(f"The limit is {limit}. `filmroom tasks add` takes larger files.")
        return file


class RunTasksForm(TasksForm):
    runs = Texts()

    def clean_runs(self) -> list[str]:
        if not 0 < len(self.cleaned_data["runs"]) <= MOST_RUNS:
            raise forms.ValidationError(f"Select 1 to {MOST_RUNS:,} runs.")
        return self.cleaned_data["runs"]


class TaskVersionForm(Form):
    version = Id()


class TaskForm(TaskVersionForm):
    input = Text()
    target = Text()
    split = Text()
    feedback = Text()

    def values(self) -> dict[str, str]:
        """A field that was not sent stays as it is."""
        return {name: self.cleaned_data[name] for name in EDITABLE if name in self.data}
