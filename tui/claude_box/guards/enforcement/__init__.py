"""Makes what is mounted over guarded paths, and puts it back when the host replaces them."""
