"""Which package indexes the user's pip, uv and npm are set up for, one module to a tool."""
