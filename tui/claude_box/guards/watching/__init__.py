"""Follows changes in the mounts during a session, and raises alerts for those that matter."""
