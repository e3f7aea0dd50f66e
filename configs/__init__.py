"""The recipes that ship with dvc-tf."""
