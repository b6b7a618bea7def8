"""Reads the user's machine: programs, repositories, toolchains and registries."""
