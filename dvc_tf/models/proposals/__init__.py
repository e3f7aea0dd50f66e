"""Proposers find candidate events; selectors choose among them."""
