"""What a session did to the user's files: snapshots, diffs, undo, and applying a copy."""
