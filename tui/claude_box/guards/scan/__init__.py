"""Walks the mounts, and finds the secret-shaped files in them."""
