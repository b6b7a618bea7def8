"""A box's pty, its shadow screen, and the terminals that attach to it."""
