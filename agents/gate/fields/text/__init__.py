"""The text that the model reads of a payload: writing it, and reading it back."""
