"""From a run to deltas: the Reflector, the Curator, and what each is shown."""
