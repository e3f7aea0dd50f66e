"""A video to its events, by any model."""
