"""How well, and how fast, the gate picks entries. docs/gate.md has the method and the figures."""
