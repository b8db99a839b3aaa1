"""What people do on the pages of problems."""

from django.db import transaction
from django.http import HttpRequest, HttpResponse

from filmroom.web import versions
from filmroom.web.pages import done, playbook_page, url
from filmroom.web.problems.forms import CommentForm, MergeForm, ProblemForm, RunsForm
from playbooks.actors import Actor
from playbooks.errors import Conflict
from playbooks.models import Playbook, Problem
from playbooks.problems import edits, listing
from playbooks.runs import record
from playbooks.text import plural


@playbook_page("review", post=True)
@transaction.atomic
def save(request: HttpRequest, playbook: Playbook, actor: Actor, problem_id: int) -> HttpResponse:
    form = ProblemForm.read(request.POST)
    current = ProblemForm.shown(_lock_unmerged(playbook, problem_id))
    edits.change(playbook, problem_id, versions.changes(form, current, stated=["status"]), actor)
    return done(request, url("problem", playbook, problem_id), "Saved.")


@playbook_page("review", post=True)
@transaction.atomic
def merge(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    sent = MergeForm.read(request.POST).cleaned_data
    merged = {_lock_unmerged(playbook, pk).pk for pk in [sent["into"], *sent["problems"]]}
    edits.merge(playbook, sent["into"], merged, actor)
    return done(request, url("problem", playbook, sent["into"]), f"Merged {plural(len(merged), 'problem')}.")


@playbook_page("review", post=True)
@transaction.atomic
def split(request: HttpRequest, playbook: Playbook, actor: Actor, problem_id: int) -> HttpResponse:
    sent = RunsForm.read(request.POST).cleaned_data
    runs = {record.get_run(playbook, public_id) for public_id in sent["runs"]}
    new = edits.split(playbook, _lock_unmerged(playbook, problem_id).pk, runs, sent["title"], actor)
    return done(request, url("problem", playbook, new.pk), f"Split off {plural(len(runs), 'run')}.")


@playbook_page("review", post=True)
@transaction.atomic
def take_out(request: HttpRequest, playbook: Playbook, actor: Actor, problem_id: int) -> HttpResponse:
    sent = RunsForm.read(request.POST).cleaned_data
    runs = {record.get_run(playbook, public_id) for public_id in sent["runs"]}
    edits.remove_runs(playbook, _lock_unmerged(playbook, problem_id).pk, runs, actor)
    return done(request, url("problem", playbook, problem_id), f"Took out {plural(len(runs), 'run')}.")


@playbook_page("review", post=True)
def comment(request: HttpRequest, playbook: Playbook, actor: Actor, problem_id: int) -> HttpResponse:
    problem = listing.get_problem(playbook, problem_id)
    edits.comment(problem, CommentForm.read(request.POST).cleaned_data["text"], actor)
    return done(request, url("problem", playbook, problem.pk), "Comment added.")


def _lock_unmerged(playbook: Playbook, problem_id: int) -> Problem:
    """A page from before a merge must not act on the larger problem, which its reader has not seen."""
    playbook.lock()
    problem = listing.get_problem(playbook, problem_id)
    if problem.pk != problem_id:
        raise Conflict(
            f"Nothing was changed. After you opened the page, problem {problem_id} was merged into "
            f"“{problem.title}”. Reload the page to see it."
        )
    return problem
