"""The CPU back end: it vectorises across threads, and writes LLVM IR as text.

LLVM's loop vectoriser gives up on divergent loops, so this one does the work itself, with
consecutive threads of the last axis as the lanes.
"""
