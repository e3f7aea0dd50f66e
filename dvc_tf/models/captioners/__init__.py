"""Captioners: one file a model."""
