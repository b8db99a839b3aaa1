"""The first look at each run, and the choice of the few that are worth a reflection."""
