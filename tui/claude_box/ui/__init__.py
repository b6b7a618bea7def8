"""The terminal app. It is a client of sessions, and the only package that imports Textual."""
