"""What a box may not read or change inside its mounts, and the watch that is kept on it."""
