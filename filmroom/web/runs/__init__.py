"""The list of runs, and one run's page."""
