from playbooks.models.deltas import Batch, Comment, Delta, Event, Op, Origin, Status, Support
from playbooks.models.entries import COUNTERS, Entry, Kind, Revision, Wording
from playbooks.models.jobs import Job
from playbooks.models.labels import Label
from playbooks.models.playbooks import Playbook
from playbooks.models.problems import Cause, Correction, Finding, Problem, ProblemComment, Screening, Sighting
from playbooks.models.releases import Change, Release
from playbooks.models.rollouts import Canary, Promotion
from playbooks.models.runs import (
    VERIFIED,
    Context,
    Evidence,
    Reflection,
    Run,
    Stage,
    Transcript,
    Turn,
    Verdict,
)

__all__ = [
    "COUNTERS",
    "VERIFIED",
    "Batch",
    "Canary",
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
    "Promotion",
    "Reflection",
    "Release",
    "Revision",
    "Run",
    "Screening",
    "Sighting",
    "Stage",
    "Status",
    "Support",
    "Transcript",
    "Turn",
    "Verdict",
    "Wording",
]
