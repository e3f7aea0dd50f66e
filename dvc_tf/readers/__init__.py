"""Readers for the files that users hold: annotations, features, proposals and predictions."""
