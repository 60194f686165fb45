"""Whether the threads of one launch share elements, and so which variant of a kernel it needs."""
