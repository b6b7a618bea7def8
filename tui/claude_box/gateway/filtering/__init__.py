"""Applies the egress rules to each flow, asks the user where they say so, and logs the result."""
