"""Scores for dense captions, paragraphs and proposals. Nothing here needs TensorFlow."""
