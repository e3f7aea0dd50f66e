"""Apache Beam jobs: extract features, build records, divide."""
