"""A box's only way out: HTTP, CONNECT and SOCKS5 proxy, relay and credential broker."""
