"""Finding the moments that fit a text."""
