"""Captioning without training: change points, a pretrained frame captioner, and the frames' consensus."""
