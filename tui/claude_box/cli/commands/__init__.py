"""The functions that carry out the commands. Each module is imported when it is called."""
