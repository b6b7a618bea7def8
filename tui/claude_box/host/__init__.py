"""What is read from the user's machine: programs, repositories, toolchains, registries."""
