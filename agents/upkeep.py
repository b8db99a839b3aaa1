"""The import path that the manual of 0.1.0 shows."""

from agents.jobs.upkeep import STEPS

__all__ = ["STEPS"]
