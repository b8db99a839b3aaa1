"""Task sets: reading them from files, storing them, and grading answers to their tasks."""
