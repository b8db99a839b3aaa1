"""How an experiment learns from its tasks."""
