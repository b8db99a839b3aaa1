"""Changing a playbook: proposals, a reviewer's decisions, and the releases that they publish."""
