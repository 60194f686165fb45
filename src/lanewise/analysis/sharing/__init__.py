"""What the threads of a launch may share: updates that need atomics, and conflicts.

`hazards.find_hazards` is the way in.
"""
