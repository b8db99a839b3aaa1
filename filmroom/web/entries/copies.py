"""Copying entries to another playbook's inbox."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from filmroom.web.entries.editor import require_live
from filmroom.web.entries.forms import CopyForm, KeysForm
from filmroom.web.pages import access_of, done, playbook_page, url
from playbooks.actors import Actor
from playbooks.errors import Invalid
from playbooks.models import Playbook
from playbooks.text import plural
from playbooks.transfer import copies


@playbook_page("review", tab="entries")
def dialog(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    entries = require_live(playbook, KeysForm.read(request.GET).cleaned_data["keys"])
    if not entries:
        raise Invalid("Tick at least one entry first.")
    access = access_of(request)
    others = [each for each in access.playbooks().exclude(pk=playbook.pk) if access.actor(each).can("review")]
    return render(request, "entries/copy.html", {"entries": entries, "others": others})


@playbook_page("review", post=True)
def send(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    sent = CopyForm.read(request.POST).cleaned_data
    target, receiver = access_of(request).enter(sent["to_playbook"], "review")
    copied = copies.copy_entries(playbook, sent["revisions"], actor, target, receiver)
    said = f"Proposed {plural(copied.proposed, 'entry', 'entries')} in {target.name}."
    if copied.skipped:
        said += f" It had {copied.skipped:,} already."
    return done(request, url("inbox", target, batch=copied.batch.pk), said)
