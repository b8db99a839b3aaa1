"""From the model calls and tool calls that a tracer recorded to one conversation."""
