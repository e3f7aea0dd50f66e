"""The inference function, and its uses: live, in the division job, and exported."""
