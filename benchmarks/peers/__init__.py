"""The workloads as each contender implements them, one folder each."""
