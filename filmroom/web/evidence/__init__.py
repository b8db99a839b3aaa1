"""The evidence page, and the evidence on an entry's page."""
