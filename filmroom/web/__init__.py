"""The pages. Each view parses a request, calls a rule and presents the result."""
