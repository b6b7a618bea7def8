"""Brings a copy's commits into the user's repository, and finds those that only the copy has."""
