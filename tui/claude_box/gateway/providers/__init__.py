"""The model APIs that the broker can serve, one to a file."""
