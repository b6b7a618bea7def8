"""Claude Code's configuration in a box: fresh settings, and what comes along from the host."""
