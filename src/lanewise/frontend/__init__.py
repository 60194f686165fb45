"""Python functions to IR.

The frontend runs a function's syntax tree on the values of `values`: what is known at compile time
is computed, and the rest becomes IR. Tuples, structs, views and closures are trees whose leaves are
scalars, so none of them reaches the IR.
"""
