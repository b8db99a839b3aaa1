"""OpenTelemetry: its wire formats, and one small reader for each convention of naming attributes."""
