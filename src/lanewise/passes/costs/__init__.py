"""The cost model for CPUs: what a kernel does, what that takes on a processor, and the sum."""
