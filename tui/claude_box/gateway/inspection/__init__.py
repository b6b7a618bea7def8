"""Ends TLS for the hosts that have a credential or a method or path rule, and for no other."""
