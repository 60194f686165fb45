"""The access analysis: what each load and store touches, as a linear form.

`addresses.Addresses` answers the optimiser's questions about strides, distances and overlaps, and
`bounds` gives a form's range. `accesses.Accesses` adds what dependence testing needs: predicates,
and definitions for what is not linear.
"""
