"""The steps of a launch that talk to the user or take over the terminal."""
