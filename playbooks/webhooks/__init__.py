"""Announcing waiting deltas, releases and alarms to an address that an admin chose."""
