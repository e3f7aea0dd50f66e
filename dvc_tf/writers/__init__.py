"""Writers for results: submissions, subtitles and pages."""
