"""Gemini CLI, as an adapter."""
