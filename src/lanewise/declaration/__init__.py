"""What a kernel declares, the checks of a call against it, and the bound launch that results."""
