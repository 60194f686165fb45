"""Functions with a Numba decorator, which mean what Numba makes of them.

`callees.py` takes each call of one of Numba's objects, and translates the Python function inside it
with the rules of `semantics.py`. Numba is never imported: `capture/numba_queries.py` reads its
objects.
"""
