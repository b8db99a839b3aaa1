"""Finds or starts PostgreSQL and Valkey, and supervises the web server and the worker."""
