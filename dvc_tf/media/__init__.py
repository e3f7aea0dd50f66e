"""Decoding, repacking and encoding of video files."""
