"""The list of playbooks, and connecting an agent."""
