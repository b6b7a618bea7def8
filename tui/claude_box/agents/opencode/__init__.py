"""opencode in a box."""
