"""What every model shares: the tensors that cross boundaries, spans, padding and seeds."""
