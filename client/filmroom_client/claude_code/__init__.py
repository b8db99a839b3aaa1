"""Hooks that give Claude Code a playbook, and send its sessions back as runs."""
