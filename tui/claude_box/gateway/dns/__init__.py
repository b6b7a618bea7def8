"""The box's name server. It answers from a table of its own, and sends no query anywhere."""
