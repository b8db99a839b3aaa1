"""Uploading playbook and trace files."""
