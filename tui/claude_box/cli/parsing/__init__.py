"""Turns arguments into a call: the table of commands, their options, and the help."""
