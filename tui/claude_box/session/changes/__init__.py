"""A session's snapshots: taking them while it runs, and opening them afterwards."""
