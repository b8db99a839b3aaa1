from django import forms

from filmroom.web.forms import Form, Id, Text, Texts
from filmroom.web.settings.forms import TokenForm


class InviteForm(Form):
    role = Text()
    note = Text()


class UninviteForm(Form):
    invitation = Id()


class PersonForm(Form):
    person = Text()
    revoke = Texts()  # Ids of tokens that the person made.

    def clean_revoke(self) -> list[int]:
        return [Id().clean(each) for each in self.cleaned_data["revoke"]]


class RoleForm(PersonForm):
    role = Text(empty_value=None)


class ActiveForm(PersonForm):
    active = forms.BooleanField(required=False)


class SiteTokenForm(TokenForm):
    playbooks = Texts()


class TrailForm(Form):
    person = Text()
    action = Text()
