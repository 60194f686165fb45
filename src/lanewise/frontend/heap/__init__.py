"""Lists and instances that a kernel makes, and may change.

A `Handle` is an identity that is known at compile time. The object's fields are hidden variables
of the frame, so they are carried through joins, loops and calls as other variables are, and end up
in registers. Only what is picked out at run time goes to memory: the items of a list whose length
or index is not known (`storage.py`), and the objects that are such items (`pools.py`).
"""
