"""What compiled code and its launcher agree on: facts, layouts and targets."""
