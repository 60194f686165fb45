"""The access analysis: what each load and store touches, as a function of the thread.

`accesses.Accesses` is the way in. It works on an inlined kernel, before any facts are applied.
"""
