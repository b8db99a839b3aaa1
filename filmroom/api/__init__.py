"""The HTTP API. Each module parses a request, calls a rule and presents the result."""
