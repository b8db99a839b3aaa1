"""The import path that the manual of 0.1.0 shows."""

from playbooks.insight.statistics import FALSE_DISCOVERY_RATE
from playbooks.insight.statistics import Draws as Trial
from playbooks.insight.statistics import Effect as Finding
from playbooks.insight.statistics import estimate_effects as judge

__all__ = ["FALSE_DISCOVERY_RATE", "Finding", "Trial", "judge"]
