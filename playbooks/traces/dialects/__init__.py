"""One small reader for each framework's way of writing messages."""
