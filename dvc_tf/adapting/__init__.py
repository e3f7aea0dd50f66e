"""Teach the pretrained models a user's words and events."""
