"""A model-written support desk, run through the gate. benchmarks/README.md gives the method."""
