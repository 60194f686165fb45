"""Memory, queues and drivers, which know nothing of kernels. `registry` finds a device by name."""
