"""A case for every name in the table of NumPy's functions, and the means to compare it with NumPy.

To register a case, add an expression to `cases.py`. The names that it calls are read from its text.
`python -m tests.arrays.catalogue` runs the cases on more types, sizes and devices than the suite.
"""
