"""What is kept about sessions on disk: records, event logs, last screens and taint."""
