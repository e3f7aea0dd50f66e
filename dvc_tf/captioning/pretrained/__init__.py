"""Captioning without training: scan the frames, find the events, describe each, choose and merge."""
