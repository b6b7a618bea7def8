"""Sockets, TLS, name lookups and the parent proxy. Nothing here applies a rule."""
