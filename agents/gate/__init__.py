"""Deciding what enters an agent's context."""
