"""The import path that the manual of 0.1.0 shows."""

from agents.jobs.worker import drain, see_through

__all__ = ["drain", "see_through"]
