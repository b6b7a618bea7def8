"""Reads git's repositories and settings as data, without running git."""
