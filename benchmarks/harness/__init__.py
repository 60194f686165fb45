"""What the benchmark commands share: the peers' processes, timing and tables."""
