"""Decides what a box may not read or change inside its mounts, and watches that it holds."""
