"""NumPy's whole-array operations.

An operation on arrays gives an `Expression`, which says how to compute each element and has no
memory. It becomes a loop where it is stored, reduced or given a name, so a chain of operations is
one loop. NumPy's functions are kernel code in `library/arrays/`, which works on expressions too.
"""
