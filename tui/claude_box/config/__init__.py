"""Profiles and settings: their schema, and how they are read from text, loaded and saved."""
