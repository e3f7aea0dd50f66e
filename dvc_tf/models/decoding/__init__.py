"""Search and teacher forcing, for any captioner."""
