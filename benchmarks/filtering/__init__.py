"""The payload filter on public data, and its speed. docs/filtering.md gives the method."""
