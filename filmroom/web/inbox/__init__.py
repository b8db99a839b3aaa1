"""The inbox. The browser holds the queue's order; each answer redraws only what has changed."""
