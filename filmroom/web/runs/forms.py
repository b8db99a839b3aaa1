from django.core.exceptions import ValidationError

from filmroom.web.forms import Flag, Form, Id, Text, Texts, WordingForm


class FilterForm(Form):
    q = Text()
    outcome = Text()
    status = Text()
    tag = Text()
    group = Text()
    entry = Text()
    verdict = Text()
    delta = Id(required=False)


class RetryForm(Form):
    runs = Texts()
    failed = Flag()  # All failed runs, whichever are ticked.
    stay = Flag()  # Sent from the page of one run.

    def clean(self) -> None:
        if not (self.cleaned_data["runs"] or self.cleaned_data["failed"]):
            raise ValidationError("Tick at least one run first.")


class FeedbackForm(Form):
    success = Text()
    feedback = Text(strip=True)
    expected = Text(strip=True)

    def clean(self) -> None:
        if self.cleaned_data["success"] not in ("yes", "no"):
            raise ValidationError("Say whether the run succeeded.")


class LessonForm(WordingForm):
    lines = Texts()
    publish = Flag()

    def clean_lines(self) -> list[int]:
        return [Id().clean(line) for line in self.cleaned_data["lines"]]


class VerdictForm(Form):
    verdict = Text()
