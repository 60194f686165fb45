"""Seeded random kernels, compared with plain Python: `python -m tests.fuzz --help`.

`program.generate` grows a typed tree from two tables of weighted rules, `scope.EXPRESSIONS` and
`scope.STATEMENTS`. Every variable keeps one type, and every thread writes only elements that it
owns, so a kernel has one right answer. `referee` finds that answer, and discards the few kernels
that stray into the table of differences.

To teach the generator a feature, register rules in a new module and import it in `program`. A rule
for a group operation declines where `scope.divergent` is set, takes uniform operands from
`scope.uniform()`, and puts `group` into `scope.unit.options`. `referee.judge` is the one place
that orders threads.
"""
