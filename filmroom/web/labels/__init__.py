"""The labelling queue, and the page of the screen."""
