"""The payload filter on public data, and its speed. benchmarks/README.md gives the method."""
