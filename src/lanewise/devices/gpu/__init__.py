"""The GPU devices: what they share, and a module for each vendor."""
