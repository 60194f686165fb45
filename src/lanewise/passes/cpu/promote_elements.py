"""Keep an element that a loop updates in every round in a register, as `out[i] += a[i, k]` does.

It is loaded before the loop and stored after it. The interior assumes that the loop has a round,
and that no other argument overlaps the element's. Nothing else in the loop may touch the element
or end it early, so no one can tell that the other stores are gone.
"""

from collections.abc import Sequence

from lanewise.analysis.access.addresses import Addresses, is_launch_constant
from lanewise.analysis.flow import defined_in, is_innermost, outward_jumps
from lanewise.analysis.interior import find_split
from lanewise.ir import ops, types
from lanewise.ir.builder import Builder
from lanewise.ir.loops import counter_of
from lanewise.ir.nodes import Module, Op, Value, find, walk
from lanewise.ir.rewriter import Rewriter
from lanewise.passes.utils.overlaps import assuming_disjoint

_HARMLESS = (ops.LOAD, ops.STORE, ops.IF, ops.BLOCK, ops.EXIT, ops.CONTINUE)
Element = tuple[Op, Op]  # its load and its store


def promote_elements(module: Module) -> Module:
    split = find_split(module.kernel.body)
    if not split or not (loops := [*filter(_is_plain, find(split.regions[0], ops.LOOP))]):
        return module
    addresses = Addresses(module.kernel.body, disjoint=True)
    chosen = {loop: found for loop in loops if (found := _elements(loop, addresses))}
    if not chosen:
        return module

    def have_rounds(builder: Builder) -> Value:
        again, heads = Rewriter(builder).recompute, (loop.regions[0][0] for loop in chosen)
        return builder.all_of(builder.emit(ops.LT, *map(again, op.operands[:2])) for op in heads)

    return assuming_disjoint(module, have_rounds, _Promoter(chosen))


def _is_plain(loop: Op) -> bool:
    """Whether an innermost loop counts up, runs every round to its end, and has no effects."""
    counter = counter_of(loop)
    if not (counter and counter.constant_step == 1 and is_innermost(loop)):
        return False
    *_, last = body = counter.body
    goes_round = outward_jumps(body) == [last] and (last.code, last.attr) == (ops.CONTINUE, loop)
    leaves = counter.guard.regions[1]
    is_quiet = all(op.code.pure or op.code in _HARMLESS for op in walk(body))
    return goes_round and is_quiet and len(leaves) == 1 and leaves[0].attr is loop


def _elements(loop: Op, addresses: Addresses) -> list[Element]:
    counter = counter_of(loop)
    assert counter is not None
    bounds = addresses.inputs(counter.start) | addresses.inputs(counter.stop)
    every, found = find(counter.body, ops.LOAD, ops.STORE), []
    for store in counter.body if all(map(is_launch_constant, bounds)) else ():
        if store.code is not ops.STORE or store.operands[0].type is not types.GLOBAL:
            continue
        pointer, value = store.operands
        if addresses.is_invariant(pointer, loop):
            load, *rest = [op for op in every if addresses.may_overlap(op, store)]
            is_pair = rest == [store] and load.code is ops.LOAD and load in counter.body
            if is_pair and (load.operands[0], load.type) == (pointer, value.type):
                found.append((load, store))
    return found


class _Promoter(Rewriter):
    def __init__(self, chosen: dict[Op, list[Element]]) -> None:
        super().__init__()
        self.chosen = chosen

    def copy_construct(self, op: Op, operands: Sequence[Value]) -> None:
        if not ((elements := self.chosen.get(op)) and (counter := counter_of(op))):
            super().copy_construct(op, operands)
            return
        builder, inside, count = self.builder, defined_in(op), len(op.params)
        pointers = [self.recompute(load.operands[0], inside) for load, _ in elements]
        pairs = zip(pointers, elements, strict=True)
        first = [self.emit(ops.LOAD, pointer, type=load.type) for pointer, (load, _) in pairs]
        *work, onward = counter.body
        moved = {access for element in elements for access in element}
        kinds = [value.type for value in (*op.results, *first)]

        def leave(index: Value) -> None:
            self.values[counter.induction] = index
            results = self.operands(counter.guard.regions[1][0])
            builder.jump(ops.EXIT, loop, *results, *loop.params[count:])

        with builder.enclosed(ops.LOOP, *operands, *first, results=kinds) as loop:
            self.bind(op.params, loop.params[:count])
            start, stop, step = self.operands(counter.head)
            builder.range(start, stop, step, leave)
            self.values.update(
                zip((load for load, _ in elements), loop.params[count:], strict=True)
            )
            self.copy_region([inner for inner in work if inner not in moved])
            stored = [self[store.operands[1]] for _, store in elements]
            builder.jump(ops.CONTINUE, loop, *self.operands(onward), *stored)
        self.bind(op.results, loop.results[: len(op.results)])
        for pointer, (_, store), value in zip(
            pointers, elements, loop.results[len(op.results) :], strict=True
        ):
            builder.location = store.location
            self.copy(store, [pointer, value])
