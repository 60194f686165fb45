"""From IR to code for a device."""
