"""Settings: their types, their schema, and loading them. Needs no TensorFlow."""
