"""Keeping a growing playbook sharp. Everything here marks, folds or proposes; nothing changes a release."""

from agents.refine.grouping import set_apart
from agents.refine.wording import combine, draft_merge

__all__ = ["combine", "draft_merge", "set_apart"]
