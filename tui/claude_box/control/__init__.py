"""The control socket of a running session: its protocol, server and client."""
