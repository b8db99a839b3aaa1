"""People, tokens, and the role that each has in a playbook."""
