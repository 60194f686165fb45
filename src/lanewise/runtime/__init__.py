"""Launching: the kernel object, argument binding, the cache and the devices."""
