"""Everything that asks a model for judgement."""
