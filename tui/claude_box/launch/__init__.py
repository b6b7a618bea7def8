"""Turns a request into a plan, a plan into a blueprint, and a blueprint into a box."""
