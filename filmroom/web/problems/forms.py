from typing import Any

from django.core.exceptions import ValidationError

from filmroom.web.forms import Choice, Form, Id, Text, Texts
from playbooks.models import Cause, Problem


class FilterForm(Form):
    status = Choice(Problem.Status.values)
    cause = Choice(Cause.values)


class ProblemForm(Form):
    """The buttons that set a status and the dialog that edits the rest each send only their own fields."""

    title = Text()
    description = Text(label="How to recognise it")
    remedy = Text(label="What to change")
    cause = Text()
    status = Text()

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.fields = {name: field for name, field in self.fields.items() if name in self.data}

    @classmethod
    def shown(cls, problem: Problem) -> dict[str, str]:
        return {name: getattr(problem, name) for name in cls.base_fields}


class TickedForm(Form):
    problems = Texts()

    def clean_problems(self) -> list[int]:
        return [Id().clean(each) for each in self.cleaned_data["problems"]]


class MergeForm(TickedForm):
    into = Id(label="The problem to keep")


class RunsForm(Form):
    runs = Texts()
    title = Text()

    def clean(self) -> None:
        if not self.cleaned_data["runs"]:
            raise ValidationError("Tick at least one run first.")


class CommentForm(Form):
    text = Text()
