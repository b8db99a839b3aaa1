"""Reading and editing a playbook's entries."""
