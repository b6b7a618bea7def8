"""The user's terminal, and the escape sequences that a box may send to it."""
