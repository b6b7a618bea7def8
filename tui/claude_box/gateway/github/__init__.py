"""Holds the user's GitHub login to one repository, and to what `--github` lists."""
