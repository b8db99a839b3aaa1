"""Background work: the kinds of job, the worker that runs them, and hourly upkeep."""
