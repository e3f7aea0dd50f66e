"""Names to classes, a recipe's parts put together, and a stored run."""
