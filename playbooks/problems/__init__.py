"""The record of problems: which runs show them, how often, and what people decided about them."""
