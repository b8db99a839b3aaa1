"""A model-written support desk, run through the gate. docs/filtering.md gives the method."""
