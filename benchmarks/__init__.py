"""Speed and quality measurements. Not installed; run them from a checkout."""
