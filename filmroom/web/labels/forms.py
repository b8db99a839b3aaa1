from django import forms

from filmroom.web.forms import Form, Id, Text

ANSWERS = {"yes": True, "no": False, "skip": None}


class AnswerForm(Form):
    success = forms.ChoiceField(choices=[(name, name) for name in ANSWERS])
    feedback = Text(strip=True)
    message_count = Id(required=False)


class UndoForm(Form):
    label = Id()


class EarlierForm(Form):
    through = Id()
