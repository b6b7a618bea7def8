"""The proxy port: SOCKS5, CONNECT and plain HTTP."""
