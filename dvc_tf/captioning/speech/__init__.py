"""The spoken words of a video, with their times."""
