from playbooks.models.deltas import Batch, Comment, Delta, Event, Op, Origin, Status, Support
from playbooks.models.entries import COUNTERS, Entry, Kind, Revision, Wording
from playbooks.models.jobs import Job
from playbooks.models.labels import Label
from playbooks.models.playbooks import Playbook
from playbooks.models.problems import Cause, Correction, Finding, Problem, ProblemComment, Screening, Sighting
from playbooks.models.releases import Change, Release
from playbooks.models.runs import VERIFIED, Context, Evidence, Reflection, Run, Transcript, Turn, Verdict

__all__ = [
    "COUNTERS",
    "VERIFIED",
    "Batch",
    "Cause",
    "Change",
    "Comment",
    "Context",
    "Correction",
    "Delta",
    "Entry",
    "Event",
    "Evidence",
    "Finding",
    "Job",
    "Kind",
    "Label",
    "Op",
    "Origin",
    "Playbook",
    "Problem",
    "ProblemComment",
    "Reflection",
    "Release",
    "Revision",
    "Run",
    "Screening",
    "Sighting",
    "Status",
    "Support",
    "Transcript",
    "Turn",
    "Verdict",
    "Wording",
]
