"""Generate a whole random kernel with groups, and perhaps warps and atomics, from a seed."""

import math
import random

from tests.fuzz import atomics, groups, sharing
from tests.fuzz.inputs import ArrayInput, ScalarInput
from tests.fuzz.program import Program, add_array, begin, observe_variables, some_types
from tests.fuzz.scope import STEPS, Array, Scope, Unit, some_taste
from tests.fuzz.tree import Expr, Stmt
from tests.harness.devices import HOST_TRAITS

# Rows that fill vectors and rows that leave tails; part of a warp, a whole one, and several.
GROUPS = (
    *((n,) for n in (1, 2, 5, 8, 13, 16, 24, 31, 32, 33, 33, 40, 48, 64, 67)),
    *((2, 3), (5, 7), (9, 1), (4, 4), (5, 8), (3, 12), (3, 16), (2, 19), (2, 32), (1, 35)),
    *((2, 2, 2), (3, 2, 7), (2, 3, 8), (4, 3, 3), (2, 1, 17), (2, 2, 16)),
)
# More than one warp of 64 lanes.
WIDE_GROUPS = (*((n,) for n in (65, 66, 71, 80, 96, 100)), (2, 33), (5, 16), (9, 11), (2, 3, 14))
# The `python` device takes a Python thread for each thread of a group, so launches stay small.
MAX_THREADS = 100
FAILURES = ("AssertionError", "ValueError", "IndexError")


def generate_groups(seed, traits=HOST_TRAITS):
    rng = random.Random(seed)
    # A kernel that cannot see its warps is cut into vectors of another width.
    features = [feature for feature in ("warps", "atomics") if rng.random() < 0.5]
    unit = Unit(rng, some_types(rng, traits), 0, some_taste(rng, "groups", *features), 0, traits)
    unit.statements_left = rng.choice((4, 6, 9, 13))
    unit.options["group"] = group = rng.choice(
        GROUPS + (WIDE_GROUPS if traits.warp_size > 32 else ())
    )
    if rng.random() < 0.12:
        unit.failure = rng.choice(FAILURES)
    elif rng.random() < 0.2:
        unit.options["checks"] = False
    program = Program(_launch_shape(rng, group), {}, unit.options, unit.definitions, [])
    scope = Scope(unit, escape=None)
    begin(program, scope)
    program.body += groups.member(scope)
    program.inputs["members"] = ScalarInput("int", math.prod(group))
    if scope.chance(0.25):
        _add_board(program, scope)
    if "atomics" in features:
        _add_atomics(program, scope)
    first_step = len(program.body)
    while unit.statements_left > 3:
        program.body += scope.block(1, STEPS)
    unit.statements_left = 3
    program.body += groups.steps(scope, 1, scope.pick("return", None))
    observe_variables(program, scope)
    if unit.failure and scope.chance(0.5):  # the checks among the steps seldom fail
        culprit = Expr("rare", f"me == {rng.randrange(math.prod(program.shape))}")
        at = rng.randint(first_step, len(program.body))
        program.body[at:at] = groups.failure_if(scope, culprit)
    return program


def _launch_shape(rng, group):
    shape = list(group)
    for axis in rng.choices(range(len(group)), k=rng.choice((1, 2, 3))):
        if math.prod(shape) // shape[axis] * (shape[axis] + group[axis]) <= MAX_THREADS:
            shape[axis] += group[axis]
    return tuple(shape)


def _add_board(program, scope):
    """A barrier orders global memory too, so a row for each group serves as a shared array."""
    type, size = scope.pick(*atomics.types(scope), "u8"), groups.size(scope)
    name = add_array(program, scope, "out", type, (math.prod(program.shape) // size, size))
    program.body.append(Stmt(f"board = {name}[g]"))
    sharing.introduce(scope, "board", type, sharing.row_places(scope))


def _add_atomics(program, scope):
    for _ in range(scope.pick(1, 2)):
        type, shape = scope.pick(*atomics.types(scope)), scope.pick((1,), (3,), (7,), (2, 3), (50,))
        name = add_array(program, scope, "tally", type, shape, "permutation")
        array = Array(name, type, len(shape))
        scope.names.append(atomics.Tally(array, atomics.some_operation(scope, type)))
    type = scope.pick(*atomics.types(scope))
    name = add_array(program, scope, "out", type, (math.prod(program.shape),))
    program.inputs["tickets"] = ArrayInput("i32", (1,), "c", "permutation", 0)
    program.inputs["drawn"] = ArrayInput("i32", (23,), "c", "small", 0)
    scope.names += [atomics.Cell(name, "me", type), atomics.Tickets()]
