"""What agents report: runs, their outcomes, and what they say about each entry."""
