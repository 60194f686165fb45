"""The passes that only the CPU needs."""
