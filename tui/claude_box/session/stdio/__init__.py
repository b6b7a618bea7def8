"""Connects the commands in a box to their user's streams, an output file or a pty."""
