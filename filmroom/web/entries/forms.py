from django import forms

from filmroom.web.forms import ConfirmForm, Flag, Form, Id, Ids, Text, Texts, WordingForm


class ListForm(Form):
    q = Text(strip=True)
    section = Text(strip=True)
    sort = Text(strip=True)


class TaskForm(Form):
    task = Text()
    budget = Id(required=False)
    max_entries = Id(required=False)


class EditorForm(WordingForm):
    keys = Texts()
    merge = Flag()


class ChangeForm(ConfirmForm):
    keys = Texts()
    action = forms.ChoiceField(choices=[(name, name) for name in ("move", "pin", "unpin", "remove")])
    to_section = Text(strip=True)
    saw = Id(required=False)  # The release that the page showed.
    stay = Flag()  # Return to the entry's page instead of the list.


class KeysForm(Form):
    keys = Texts()


class CopyForm(Form):
    revisions = Ids()  # The wordings that the dialog showed.
    to_playbook = Text(strip=True)
