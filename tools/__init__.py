"""Scripts that derive and measure the device library."""
