"""Pages for task sets, experiments, trials and the playground."""
