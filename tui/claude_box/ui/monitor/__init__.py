"""The screen that shows every session and what its box does."""
