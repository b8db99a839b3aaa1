"""Signing in, joining and changing a password."""
