"""One session from plan to exit: supervisor, control socket, log, store, terminal, guards."""
