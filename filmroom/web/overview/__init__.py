"""The page that a playbook opens on, and the housekeeping behind it."""
