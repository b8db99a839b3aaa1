"""Asking the agent's model again for one step of a recorded run, with and without a change."""
