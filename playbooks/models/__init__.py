from playbooks.models.deltas import Batch, Comment, Delta, Event, Op, Origin, Status, Support
from playbooks.models.entries import COUNTERS, Entry, Kind, Revision, Wording
from playbooks.models.jobs import Job
from playbooks.models.playbooks import Playbook
from playbooks.models.releases import Change, Release
from playbooks.models.runs import VERIFIED, Context, Evidence, Reflection, Run, Transcript, Turn, Verdict

__all__ = [
    "COUNTERS",
    "VERIFIED",
    "Batch",
    "Change",
    "Comment",
    "Context",
    "Delta",
    "Entry",
    "Event",
    "Evidence",
    "Job",
    "Kind",
    "Op",
    "Origin",
    "Playbook",
    "Reflection",
    "Release",
    "Revision",
    "Run",
    "Status",
    "Support",
    "Transcript",
    "Turn",
    "Verdict",
    "Wording",
]
