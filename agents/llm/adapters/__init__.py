"""How a request is put to each provider, and how its answer is read."""
