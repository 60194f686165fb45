"""What passes share: work on a region or at a builder. Nothing here is a pass, or runs one."""
