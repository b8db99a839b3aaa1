"""The evidence page, the dashboard, and the evidence on an entry's page."""
