"""Codex, as an adapter."""
