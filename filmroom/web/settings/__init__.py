"""A playbook's settings, tokens and webhook."""
