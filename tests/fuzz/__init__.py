"""Seeded random kernels, compared with plain Python: `python -m tests.fuzz --help`.

`program.generate` grows a typed tree from two tables of weighted rules, `scope.EXPRESSIONS` and
`scope.STATEMENTS`. Every variable keeps one type, and every thread writes only elements that it
owns, so a kernel has one right answer. `referee` finds that answer, and discards the few kernels
that stray into the table of differences.

To teach the generator a feature, register rules in a new module and import it in `program`.

`group_program.generate_groups` builds the outline of a kernel from a third table, `scope.STEPS`:
barriers, collectives, and the uniform control flow around them. Between those it puts ordinary
statements, warp operations and atomics. The `python` device is the referee of such a kernel.

`overflows` adds ints that pass 64 bits, masked hashes, and conversions and stores that may not fit.

`conflict_program.generate_conflicts` picks a small `cases.Case` whose threads do share elements, or
nearly do, from the makers in `updates`, `conflicts`, `affine_conflicts` and `near_misses`.
`case_trial` records which threads touch which elements in plain Python, and so knows whether a
launch must warn or be refused.

A seed's kernel depends on the device's `Traits`. It has no type or atomic that the device lacks,
and without doubles no Python float either, since that then rounds differently.
"""
