"""Which package indexes the user's tools are set up for, one module to a tool."""
