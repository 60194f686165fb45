"""Device code, written in the kernel language."""
