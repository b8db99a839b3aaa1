"""The history of releases."""
