"""A recipe, the system that it builds, its inference function, and a stored run."""
