"""The devices, one module each. `registry` finds them by name."""
