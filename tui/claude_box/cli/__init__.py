"""The command line: argument grammar, commands and plain output."""
