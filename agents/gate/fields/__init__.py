"""Filtering tool payloads: a lossless compact form always, and dropping fields where a rule permits."""
