"""Moving production from one release to another: at once, or first for a random share."""
