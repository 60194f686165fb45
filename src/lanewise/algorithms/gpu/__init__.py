"""The algorithms in the shape that suits a GPU: wide groups, and many items in each thread.

Their modules are marked `GPU_ALGORITHM`, so the compiler trusts their indices and rounds their
arithmetic exactly. A user's function is called through `elements`, so it keeps its checks.
"""
