"""Notices lost git history and mass deletions, so that a session can raise an alert."""
