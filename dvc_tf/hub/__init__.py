"""Other people's models: finding their files, and their networks."""
