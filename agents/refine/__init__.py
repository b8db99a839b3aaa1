"""Keeping a growing playbook sharp. Everything here marks, folds or proposes; nothing changes a release."""

from agents.refine.duplicates import propose_merges
from agents.refine.groups import set_apart
from agents.refine.inbox import refine_pending
from agents.refine.wording import combine, draft_merge

__all__ = ["combine", "draft_merge", "propose_merges", "refine_pending", "set_apart"]
