from typing import Any
from urllib.parse import urlencode

from django.core.exceptions import ValidationError
from django.db import transaction

from filmroom.web import versions
from filmroom.web.forms import Choice, Flag, Form, Id, Text, Texts, WordingForm
from playbooks.actors import Actor
from playbooks.models import Evidence, Run
from playbooks.runs import evidence

OUTCOMES = {
    "success": "The agent succeeded",
    "failure": "The agent failed",
    "none": "No outcome yet",
    "verified": "Verified outcome",
    "unverified": "Judged by a model",
}
STATUSES = {
    "waiting": "Reflection not finished",
    "queued": "Reflection waiting",
    "reflecting": "Reflection under way",
    "reflected": "Reflection done",
    "skipped": "Reflection skipped",
    "failed": "Reflection hit an error",
}
# The part that an entry played in a run.
PARTS = {
    "helpful": "Judged helpful",
    "harmful": "Judged harmful",
    "neutral": "Judged to make no difference",
    "unjudged": "Not judged",
    "cited": "Cited",
    "used": "Served or cited",
    "withheld": "Withheld",
    "ignored": "Not followed",
}


class FilterForm(Form):
    # Other pages link to these, which have no box here.
    LINKED = ("user", "group", "verdict", "delta", "problem")

    q = Text()
    outcome = Text()
    status = Text()
    tag = Text()
    user = Text()
    release = Id(required=False)
    since = Text(strip=True)
    until = Text(strip=True)
    group = Text()
    entry = Text()
    verdict = Text()
    delta = Id(required=False)
    problem = Id(required=False)

    def asked(self) -> dict[str, Any]:
        return {name: value for name, value in self.cleaned_data.items() if value not in ("", None)}

    def query(self) -> str:
        """Ends the addresses that lead on from the list, so that a run's page knows which list it is in."""
        return f"?{urlencode(self.asked())}" if self.asked() else ""


class PlaceForm(Form):
    line = Id(required=False)
    go = Choice(("next", "previous"))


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
        if "expected" not in self.data:  # A form without the box leaves the answer as it is.
            del self.cleaned_data["expected"]

    @staticmethod
    def shown(run: Run) -> dict[str, str]:
        success = {True: "yes", False: "no", None: ""}[run.success]
        return {"success": success, "feedback": run.feedback, "expected": run.expected}


class LessonForm(WordingForm):
    lines = Texts()
    publish = Flag()

    def clean_lines(self) -> list[int]:
        return [Id().clean(line) for line in self.cleaned_data["lines"]]


class VerdictForm(Form):
    verdict = Text()

    @transaction.atomic
    def overrule(self, run: Run, key: str, actor: Actor) -> Evidence:
        """Refused if another person's verdict came after the page was shown. The Reflector's may have."""
        run.playbook.lock()
        entry = evidence.get_entry(run.playbook, key)
        row = run.evidence.filter(entry=entry).first()
        current = {"verdict": row.persons_verdict if row else ""}
        return evidence.overrule(
            run, entry, versions.changes(self, current, stated=current)["verdict"], actor
        )
