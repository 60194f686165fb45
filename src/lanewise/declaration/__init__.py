"""What a kernel declares, and the checks of a call against it: options, parameters and shapes."""
