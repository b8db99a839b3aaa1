"""Field rules under review: proposing one, and showing what it would do."""
