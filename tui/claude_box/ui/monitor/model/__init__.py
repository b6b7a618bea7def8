"""What the monitor knows about sessions, read from their records and logs. It draws nothing."""
