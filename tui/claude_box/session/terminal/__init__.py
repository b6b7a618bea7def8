"""A box's pty, and what stands between it and the user's terminal."""
