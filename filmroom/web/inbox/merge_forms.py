"""What the merge editor sends."""

from filmroom.web.forms import Flag, Form, Id, Ids, Text
from filmroom.web.inbox.forms import EditForm
from playbooks.models import Playbook


class MergeForm(EditForm):
    into = Text()
    save = Flag()  # Make the merge, and approve it later.


class EditorForm(MergeForm):
    """The editor as it stands, and the button that changes what is merged."""

    add = Id(required=False)
    drop = Id(required=False)
    choose_into = Text()
    drop_into = Flag()

    def delta_ids(self, playbook: Playbook) -> list[int]:
        sent = self.cleaned_data
        ids = list(self.chosen(playbook, whole_groups=True))
        if len(ids) == 1:  # One ticked row merges with the card's delta.
            ids += sent["deltas"]
        if sent["add"] is not None:
            ids.append(sent["add"])
        return [pk for pk in ids if pk != sent["drop"]]

    def entry_key(self) -> str:
        sent = self.cleaned_data
        return "" if sent["drop_into"] else (sent["choose_into"] or sent["into"]).strip("[] ")


class LossesForm(Form):
    """A merged wording as it is being typed, and the wordings that it would replace."""

    revisions = Ids()
    parts = Ids()
    content = Text()
    summary = Text()
    section = Text()
