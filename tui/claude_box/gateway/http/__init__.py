"""HTTP/1.1, as the proxy and the broker both use it."""
