"""Speed and memory with 10,000 entries, 30,000 runs and 2,000 pending deltas, and with a tenth of that."""
