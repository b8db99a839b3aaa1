"""What an agent is given: contexts, and the in-memory copy of a release that they are chosen from."""
