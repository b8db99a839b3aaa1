from django import forms

from filmroom.web.forms import Form, Id, Text, Texts
from filmroom.web.settings.forms import TokenForm


class InviteForm(Form):
    role = Text()
    note = Text()


class UninviteForm(Form):
    invitation = Id()


class RoleForm(Form):
    person = Text()
    role = Text(empty_value=None)
    revoke = Texts()  # Ids of tokens that the person made.


class ActiveForm(Form):
    person = Text()
    active = forms.BooleanField(required=False)


class SiteTokenForm(TokenForm):
    playbooks = Texts()


class TrailForm(Form):
    person = Text()
    action = Text()
