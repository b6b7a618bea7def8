"""The launcher: fills in a request, shows what its box could do, and starts it."""
