"""`lanewise export`: a file's kernels as a C library. `library.py` has the steps, in order.

`c/` holds the runtime that every library carries. It is driven by tables, which `c/tables.h`
declares and `definitions.py` writes.
"""
