"""How well, and how fast, the gate picks entries. benchmarks/README.md has the method and the figures."""
