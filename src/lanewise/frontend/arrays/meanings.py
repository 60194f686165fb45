"""Refuses an operation on whole arrays if an argument's class may mean something else by it.

An array that comes from such an argument would have its class in Python too, even once it has been
computed. So the operation is refused for every array of the kernel.
"""

from collections.abc import Sequence

from lanewise.capture import guard_sets, guards, paths, redefinitions
from lanewise.capture.arrays import Indexing
from lanewise.capture.redefinitions import JAXS, TORCHS
from lanewise.errors import CompileError
from lanewise.frontend.context import Frame, Unit
from lanewise.frontend.values import Shaped, Val
from lanewise.support.diagnostics import report

_PLAIN = [f"np.{name}()" for name in redefinitions.PLAIN]
# A class that overrides one of these is refused as an argument.
_VIEWS = ("a.reshape()", "a.ravel()")


def note(frame: Frame, name: str, operands: Sequence[Val]) -> None:
    """Note that the user's code applies an operator, or one such as `a.sum()`, to these."""
    arrays = [value for value in operands if isinstance(value, Shaped)]
    if frame.definition.semantics.library or not arrays or name in _PLAIN:
        return
    if any(array.element.indexing is Indexing.MATRIX for array in arrays):
        advice = "For NumPy's meaning of it, use np.asarray(m)."
        raise frame.error(f"kernels do not support {name} on an np.matrix", advice)
    if name in ("a.min()", "a.max()") and len(operands) == 1:  # with no axis, all agree on these
        name = f"np.{name[2:]}"
    if name not in _VIEWS:
        frame.unit.array_uses.setdefault(name, frame.location())


def check(unit: Unit) -> None:
    """Guard, once a kernel is translated, that its arrays' classes mean what NumPy does."""
    uses, guard_set = unit.array_uses, unit.guard_set
    step = ("redefined", (*sorted(uses.keys() & (TORCHS | JAXS)),))
    found = guard_sets.inputs([*guard_set.guards.values()]) if uses else {}
    for path in (path for path, expected in found.items() if isinstance(expected, guards.Array)):
        guard_set.add(question := (*path, step))
        if not (name := guard_set.objects[question]):
            continue
        array = guard_set.objects[paths.origin(path)]
        complaint, advice = redefinitions.complaint(paths.spell(path, unit.parameters), array, name)
        raise CompileError(report(complaint, uses.get(name, next(iter(uses.values()))), advice))
