"""From video files to frames, and from frames to feature rows."""
