"""What is done on the host to a workspace's caches, which a box can write, before one starts."""
