"""Replays: the panel on a card, the steps side by side, and the regression set."""
