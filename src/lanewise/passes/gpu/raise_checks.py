"""Move checks up past loads and stores, so that the accesses after them can be in flight together.

What a failed launch wrote is unspecified, and checks keep their order among themselves.
"""

from lanewise.ir import ops
from lanewise.ir.nodes import Module, Op, Region, walk


def raise_checks(module: Module) -> Module:
    body = module.kernel.body
    for region in [body, *(arm for op in walk(body) for arm in op.regions)]:
        _raise(region)
    return module.with_body(body)


def _raise(region: Region) -> None:
    done: list[Op] = []
    waiting: dict[Op, None] = {}  # the accesses, and what depends on them, in order
    for op in region:
        is_free = waiting.keys().isdisjoint(op.operands)
        if op.code in (ops.LOAD, ops.STORE) or (op.code.pure and not is_free):
            waiting[op] = None
            continue
        if not (is_free and (op.code.pure or op.code is ops.CHECK)):
            done += waiting
            waiting.clear()
        done.append(op)
    region[:] = done
