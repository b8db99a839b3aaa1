"""Announcing waiting deltas and new releases to an address that an admin chose."""
