"""The record, and the rules for changing it. Nothing here calls a language model."""
