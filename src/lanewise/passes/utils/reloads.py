"""Load an update's element again at each of its stores, and compute the value from that.

That is the same for one thread, and can be made atomic whatever lay between. Except that a store
between may be to the element: in `a[p], a[q] = a[p] + d, a[q] - d`, the second is an update unless
`p == q`. Where the addresses are the same, the store stays as it was.
"""

from lanewise.analysis.sharing.updates import Update
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.idioms import byte_offset
from lanewise.ir.nodes import TRUE, Op, Value, i64
from lanewise.ir.rewriter import Rewriter


def split_stores(update: Update) -> list[tuple[Op, Op]]:
    """Split an update in place, and give each new load and store."""
    return [_split(update, store) for store in update.stores]


def _split(update: Update, store: Op) -> tuple[Op, Op]:
    control = update.slicer.control
    pointer, value = store.operands
    builder = Builder()
    is_apart: Value = TRUE
    builder.location, emit = store.location, builder.emit
    for other in (op for op in update.intervening if control.dominates(op, store)):
        gap = emit(ops.SUB, byte_offset(builder, other.operands[0]), byte_offset(builder, pointer))
        before = emit(ops.LE, gap, i64(-other.operands[1].type.size))
        apart = emit(ops.OR, before, emit(ops.LE, i64(value.type.size), gap))
        is_apart = emit(ops.AND, is_apart, apart)
    choice = builder.construct(ops.IF, is_apart)
    with builder.inside(choice.regions[0]):
        copier, load = Rewriter(builder), builder.append(ops.LOAD, [pointer], value.type)
        copier.values = dict[Value, Value].fromkeys(update.loads, load)
        users = (op for op in update.slice.users if control.dominates(op, store))
        copier.copy_region(sorted(users, key=control.position.__getitem__))
        builder.location = store.location
        again = builder.append(ops.STORE, [pointer, copier[value]])
        builder.jump(ops.EXIT, choice)
    choice.regions[1].extend([store, Op(ops.EXIT, attr=choice)])
    region = control.region[store]
    at = region.index(store)
    region[at : at + 1] = builder.region
    return load, again
