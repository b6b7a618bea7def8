"""The podman and Docker engines."""
