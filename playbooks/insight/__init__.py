"""What the runs add up to: task groups, summaries and trends. All of it can be derived again."""
