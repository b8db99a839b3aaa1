"""The ACE loop, and comparisons, run over task sets on private copies of a playbook."""
