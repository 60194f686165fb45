"""The table of operations. The verifier, printer, parser, folder and analyses all read it.

A signature lists operand types, then the result. A capital letter stands for one type throughout
the signature: N a number, I an integer, F a float, L an integer or bool, S any scalar, P a
pointer, A anything. `?` is a type of its own, `*` is any further operands, and a result of `?`
is stated by whoever builds the operation.

Pure operations are total: they never trap, so they may run on lanes that do not want them.
"""

import math
from collections.abc import Callable
from typing import Any, Literal

from lanewise.ir import evaluate

# pure: none. read, write: memory. effect: must stay, and in order. convergent: an effect whose
# result depends on which threads arrive together. construct: owns regions. jump: ends a region.
Effect = Literal["pure", "read", "write", "effect", "convergent", "construct", "jump"]
# How the result differs between threads: as its operands do, always, or never within a warp or
# a group.
Varies = Literal["operands", "thread", "warp", "group"]
# The kind of `Op.attr`. mode: "fused" or "fast", or None for exact rounding. stream: whether to
# bypass the caches. target: the construct that a jump names. trips: a loop's `Trips`, or None.
AttributeKind = Literal[
    "none", "mode", "number", "name", "stream", "message", "callee", "table", "target", "trips"
]

BY_NAME: dict[str, "Opcode"] = {}


class Opcode:
    """A kind of operation. `fold` takes the result type and constants, and may give None."""

    def __init__(
        self,
        name: str,
        signature: str,
        fold: Callable[..., Any] | None = None,
        *,
        effect: Effect = "pure",
        varies: Varies = "operands",
        attribute: AttributeKind = "none",
        commutes: bool = False,
        cost: int = 1,
    ) -> None:
        operands, _, result = signature.partition("->")
        self.name, self.operands, self.result = name, operands.split(), result.strip() or "void"
        self.fold, self.effect, self.varies, self.attribute = fold, effect, varies, attribute
        self.commutes, self.cost, self.pure = commutes, cost, effect == "pure"
        BY_NAME[name] = self

    def __repr__(self) -> str:
        return self.name


def _fits(number: int) -> bool:
    return -(2**63) <= number < 2**63


# Arithmetic. Integers wrap. Integer division floors, and gives 0 for a divisor of 0.
ADD = Opcode("add", "N N -> N", lambda _, a, b: a + b, attribute="mode", commutes=True)
SUB = Opcode("sub", "N N -> N", lambda _, a, b: a - b, attribute="mode")
MUL = Opcode("mul", "N N -> N", lambda _, a, b: a * b, attribute="mode", commutes=True)
DIV = Opcode("div", "F F -> F", evaluate.divide, attribute="mode", cost=8)
FLOORDIV = Opcode("floordiv", "I I -> I", lambda _, a, b: b and a // b, cost=16)
MOD = Opcode("mod", "I I -> I", lambda _, a, b: b and a % b, cost=16)
MULHI = Opcode("mulhi", "I I -> I", lambda t, a, b: a * b >> t.bits, commutes=True, cost=4)
NEG = Opcode("neg", "N -> N", lambda _, a: -a)
ABS = Opcode("abs", "N -> N", lambda _, a: abs(a))
MIN = Opcode("min", "I I -> I", lambda _, a, b: min(a, b), commutes=True)
MAX = Opcode("max", "I I -> I", lambda _, a, b: max(a, b), commutes=True)

# Floats.
FMA = Opcode("fma", "F F F -> F", attribute="mode")  # with a mode, it may round twice
SQRT = Opcode("sqrt", "F -> F", attribute="mode", cost=8)
RSQRT = Opcode("rsqrt", "F -> F", attribute="mode", cost=8)
FLOOR = Opcode("floor", "F -> F")
CEIL = Opcode("ceil", "F -> F")
TRUNC = Opcode("trunc", "F -> F")
RINT = Opcode("rint", "F -> F")
COPYSIGN = Opcode("copysign", "F F -> F", lambda _, a, b: math.copysign(a, b))
# The function of the math library that the attribute names; a pass links it in.
MATH = Opcode("math", "* -> ?", attribute="name", cost=32)

# Bits. A shift by the width or more, or by a negative count, gives 0 or -1.
AND = Opcode("and", "L L -> L", lambda _, a, b: a & b, commutes=True)
OR = Opcode("or", "L L -> L", lambda _, a, b: a | b, commutes=True)
XOR = Opcode("xor", "L L -> L", lambda _, a, b: a ^ b, commutes=True)
NOT = Opcode("not", "L -> L", lambda _, a: ~a)
SHL = Opcode("shl", "I I -> I", evaluate.shift_left)
SHR = Opcode("shr", "I I -> I", evaluate.shift_right)
POPCOUNT = Opcode("popcount", "I -> I", lambda t, a: (a % (1 << t.bits)).bit_count())
CLZ = Opcode("clz", "I -> I", lambda t, a: t.bits - (a % (1 << t.bits)).bit_length())
CTZ = Opcode("ctz", "I -> I", lambda t, a: (a & -a).bit_length() - 1 if a else t.bits)
BIT_REVERSE = Opcode("bit_reverse", "I -> I", cost=8)

# Comparison and choice. Only `ne` is true of a NaN.
EQ = Opcode("eq", "S S -> bool", lambda _, a, b: a == b, commutes=True)
NE = Opcode("ne", "S S -> bool", lambda _, a, b: a != b, commutes=True)
LT = Opcode("lt", "N N -> bool", lambda _, a, b: a < b)
LE = Opcode("le", "N N -> bool", lambda _, a, b: a <= b)
# 0 <= index < extent, for an extent that is not negative.
WITHIN = Opcode("within", "I I -> bool", lambda _, a, b: 0 <= a < b)
SELECT = Opcode("select", "bool A A -> A")

# Whether the exact result of an operation fits in an i64. `lower_fits` spells them out.
ADD_FITS = Opcode("add_fits", "i64 i64 -> bool", lambda _, a, b: _fits(a + b), commutes=True)
SUB_FITS = Opcode("sub_fits", "i64 i64 -> bool", lambda _, a, b: _fits(a - b))
MUL_FITS = Opcode("mul_fits", "i64 i64 -> bool", lambda _, a, b: _fits(a * b), commutes=True)
SHL_FITS = Opcode("shl_fits", "i64 i64 -> bool", lambda _, a, b: _fits(a << min(b % 2**64, 64)))
FITS = {ADD: ADD_FITS, SUB: SUB_FITS, MUL: MUL_FITS, SHL: SHL_FITS}
TESTED = {test: code for code, test in FITS.items()}

# Operations on Python's `int`, which has any size. They last until `lower_ints`, and are not pure
# so that each is folded with no other, and is judged by its own uses.
INT_ADD, INT_SUB, INT_MUL, INT_SHL, INT_FLOORDIV = (
    Opcode(f"int_{name}", "i64 i64 -> i64", effect="read")
    for name in ("add", "sub", "mul", "shl", "floordiv")
)
INT_NEG = Opcode("int_neg", "i64 -> i64", effect="read")
INT_ABS = Opcode("int_abs", "i64 -> i64", effect="read")
FROM_UNSIGNED = Opcode("from_unsigned", "u64 -> i64", effect="read")  # the `int` of the same value
FIT = Opcode("fit", "i64 -> i64", effect="read")  # an `int` as an i64, which must hold it
WRAP = Opcode("wrap", "i64 -> i64", effect="read")  # an `int`'s low 64 bits as an i64

# Between integers a conversion wraps; from a float it saturates, and NaN gives 0.
CONVERT = Opcode("convert", "S -> ?", evaluate.convert)
BITCAST = Opcode("bitcast", "S -> ?", evaluate.bitcast, cost=0)

# Memory. An address is a base plus pairs of an index (i32 or i64) and a stride in bytes (i64).
ADDRESS = Opcode("address", "P * -> P")
TO_GENERIC = Opcode("to_generic", "P -> generic", cost=0)
# What stands in memory for an array's pointer, extent or stride, and that value again.
TO_TOKEN = Opcode("to_token", "A -> i64", effect="read", cost=0)
FROM_TOKEN = Opcode("from_token", "i64 -> A", effect="read", cost=0)
TABLE = Opcode("table", "-> constant", attribute="table", cost=0)
# Uninitialised storage of so many bytes: a thread's own, or the group's for this location.
LOCAL = Opcode("local", "-> private", effect="read", varies="thread", attribute="number")
# A new array of so many elements, each of the attribute's bytes. It lasts while anything uses it.
ALLOCATE = Opcode("allocate", "i64 -> private", effect="read", varies="thread", attribute="number")
# A thread's buffer of scratch memory, and a new array of so many bytes in one, whose first operand
# is the `slot` itself. Its elements are arbitrary, and the slot's earlier arrays are dead.
SLOT = Opcode("slot", "-> private", effect="read", varies="thread", cost=0)
RESERVE = Opcode("reserve", "private i64 -> private", effect="read", varies="thread", cost=4)
# Whether a reshape takes its array to be contiguous. The operands say if it is, and give its
# extents and strides. Where it is not, the result is false, or else it raises ValueError.
VIEWS_PACKED = Opcode("views_packed", "bool * -> bool", effect="read")
# False only if two ranges of bytes are apart. Each is a pointer, a first offset and an end.
OVERLAP = Opcode("overlap", "P i64 i64 P i64 i64 -> bool", effect="read")
SHARED = Opcode("shared", "i64 -> shared", effect="read", varies="group", cost=0)
LOAD = Opcode("load", "P -> A", effect="read", attribute="stream", cost=2)
STORE = Opcode("store", "P A", effect="write", attribute="stream", cost=2)

# Marks an arm that is seldom taken, so that it stays behind a branch however short it is.
RARE = Opcode("rare", "", effect="effect", cost=0)

# Atomics give the old value. The attribute is one of ATOMICS.
ATOMIC = Opcode("atomic", "P N -> N", effect="write", varies="thread", attribute="name", cost=32)
COMPARE_EXCHANGE = Opcode(
    "compare_exchange", "P I I -> I", effect="write", varies="thread", cost=32
)
ATOMIC_LOAD = Opcode("atomic_load", "P -> ?", effect="effect", varies="thread", cost=8)
FENCE = Opcode("fence", "", effect="effect")
ATOMICS = ("add", "min", "max", "and", "or", "xor", "exchange")

# A false condition ends the launch with the message, filled in from the other operands.
CHECK = Opcode("check", "bool *", effect="effect", attribute="message")
PRINT = Opcode("print", "*", effect="effect", attribute="message", cost=64)

# The kernel's parameter of this number, as a called function sees a captured array or number.
ARGUMENT = Opcode("argument", "-> A", attribute="number", cost=0)

# The thread's place. The attribute is an axis.
INDEX = Opcode("index", "-> i64", varies="thread", attribute="number", cost=0)
GRID_SIZE = Opcode("grid_size", "-> i64", attribute="number", cost=0)
GROUP_ID = Opcode("group_id", "-> i64", varies="group", attribute="number", cost=0)
THREAD = Opcode("thread", "-> i64", varies="thread", attribute="number", cost=0)
WARP_ID = Opcode("warp_id", "-> i64", varies="warp", cost=0)
LANE = Opcode("lane", "-> i64", varies="thread", attribute="number", cost=0)  # of so many

# May be true only if the last index is in [first, second). On the CPU it is true for whole vectors.
INTERIOR = Opcode("interior", "i64 i64 -> bool", effect="read", varies="warp")
# Before an `interior`: if its operand holds, running a thread twice changes nothing.
MAY_REPEAT = Opcode("may_repeat", "bool", effect="effect", cost=0)
# Whether the vector is one thread at an edge, which all of its lanes then stand for.
ALONE = Opcode("alone", "-> bool", effect="read", varies="warp", cost=0)
# The extent of the launch's last axis, once that axis has become a loop inside each thread.
ROW_LENGTH = Opcode("row_length", "-> i64", cost=0)
DISTANCE = Opcode("distance", "P P -> i64")  # in bytes, from the first to the second
# So many bytes that the lanes of a vector share, such as their local arrays once laid out.
SCRATCH = Opcode("scratch", "-> private", effect="read", attribute="number")
# So many slots, each for the lanes of one vector. `grow` takes one of them, the bytes that the lane
# needs and a number of lanes. It gives the slot's block and the bytes that each lane has there,
# which are more than any needs unless there is no room.
HEAP_SLOTS = Opcode("heap_slots", "-> private", effect="read", attribute="number")
GROW = Opcode("grow", "private i64 i64", effect="effect", varies="warp", cost=4)
# Runs its region for every thread of the chunk: the part of a launch that one core takes at a time.
# One whole vector runs what stands before and after it, once a chunk.
CHUNK_LOOP = Opcode("chunk_loop", "", effect="construct")
CHUNK_SIZE = Opcode("chunk_size", "-> i64", cost=0)  # only in stored text of version 4
# Lets the core's later updates go without a lock: all of them if it runs the launch alone. If the
# first operand holds, and so many updates repay it, some arrays' updates may go to a private copy
# until the kernel ends. The third is the launch's cycles if known, and else 0. Each array is its
# pointer, the range of its offsets and its identity, and the attribute names their atomics.
PRIVATISE = Opcode("privatise", "bool i64 i64 *", effect="effect", attribute="name")
# Runs its region with every lane of the vector on, whichever of them reached it.
UNMASKED = Opcode("unmasked", "", effect="construct")

# Collectives act on the lanes that are together, or on the whole group. The attribute of a
# reduction or an inclusive scan is one of COMBINERS.
BARRIER = Opcode("barrier", "", effect="convergent")
WARP_BARRIER = Opcode("warp_barrier", "", effect="convergent")
BALLOT = Opcode("ballot", "bool -> u64", effect="convergent", varies="warp")
SHUFFLE = Opcode("shuffle", "S i64 -> S", effect="convergent", varies="thread", cost=2)
WARP_FIRST = Opcode("warp_first", "S -> S", effect="convergent", varies="warp")
WARP_REDUCE = Opcode("warp_reduce", "S -> S", effect="convergent", varies="warp", attribute="name")
WARP_SCAN = Opcode("warp_scan", "S -> S", effect="convergent", varies="thread", attribute="name")
COMBINERS = ("add", "mul", "min", "max", "and", "or", "xor")
# Collectives with any operator. The attribute is a function of two sets of values like the results,
# then of the further operands. Passes lower them to the operations above, as they do the next two,
# whose last operand is the number of the thread to read from.
REDUCE_WARP_WITH, SCAN_WARP_WITH, REDUCE_GROUP_WITH, SCAN_GROUP_WITH = (
    Opcode(name, "*", effect="convergent", varies=varies, attribute="callee")  # type: ignore[arg-type]
    for name, varies in (
        ("reduce_warp_with", "warp"),
        ("scan_warp_with", "thread"),
        ("reduce_group_with", "group"),
        ("scan_group_with", "thread"),
    )
)
GROUP_SHUFFLE = Opcode("group_shuffle", "*", effect="convergent", varies="thread")
BROADCAST = Opcode("broadcast", "*", effect="convergent", varies="group")

# These arise while a kernel is lowered for a GPU. The attribute of `hardware` is "thread", "group"
# or "global" (the thread's place in this piece of the launch), then "_x", "_y" or "_z".
HARDWARE = Opcode("hardware", "-> i64", varies="thread", attribute="name", cost=0)
POINTER_BITS = Opcode("pointer_bits", "P -> i64", effect="read", cost=0)
# A `slot` with so many bytes set aside, and whether its arrays may outgrow them in this launch. The
# attribute is 1 if the bytes are sure to be enough in every launch.
SIZED_SLOT = Opcode(
    "sized_slot", "i64 bool -> private", effect="read", varies="thread", attribute="number", cost=0
)
SHARED_REGION = Opcode("shared_region", "-> shared", effect="read", varies="group", cost=0)
BARRIER_ANY = Opcode("barrier_any", "bool -> bool", effect="convergent", varies="group")
# If any thread of the group (which also waits as at a barrier) or of the warp says so, all end.
QUIT_GROUP = Opcode("quit_group", "bool", effect="convergent")
QUIT_WARP = Opcode("quit_warp", "bool", effect="convergent")
# The operand, which is known to be uniform though the analysis can no longer see it.
SAME_IN_GROUP = Opcode("same_in_group", "A -> A", effect="read", varies="group", cost=0)
SAME_IN_WARP = Opcode("same_in_warp", "A -> A", effect="read", varies="warp", cost=0)

# Whether the code is for the target that the attribute names, and a snippet of that target's
# source, with a `str.format` field for each operand.
ON_TARGET = Opcode("on_target", "-> bool", attribute="name", cost=0)
NATIVE = Opcode("native", "* -> ?", effect="effect", attribute="name")

# Control. A region ends in one jump, and a construct's results come from the exits that name it.
IF = Opcode("if", "bool", effect="construct")
LOOP = Opcode("loop", "*", effect="construct", attribute="trips")
# Makes a loop a counted one (see `loops.py`). In round k it gives `start + k * step`, and whether
# Python's `range(start, stop, step)` has that item. If the sum does not fit, nothing may use it.
# The step is not 0. The cost is that of the test and the addition.
RANGE = Opcode("range", "I I I", effect="read", cost=2)
BLOCK = Opcode("block", "", effect="construct")
CALL = Opcode("call", "*", effect="effect", varies="thread", attribute="callee")
EXIT = Opcode("exit", "*", effect="jump", attribute="target", cost=0)
CONTINUE = Opcode("continue", "*", effect="jump", attribute="target", cost=0)
RETURN = Opcode("return", "*", effect="jump", cost=0)
UNREACHABLE = Opcode("unreachable", "", effect="jump", cost=0)

# The operation that gives the low 64 bits of each one on `int`s.
UNBOUNDED = {
    INT_ADD: ADD,
    INT_SUB: SUB,
    INT_MUL: MUL,
    INT_SHL: SHL,
    INT_FLOORDIV: FLOORDIV,
    INT_NEG: NEG,
    INT_ABS: ABS,
    FROM_UNSIGNED: CONVERT,
    FIT: CONVERT,
    WRAP: CONVERT,
}
# What the whole group must reach together.
GROUP_WIDE = frozenset({BARRIER, REDUCE_GROUP_WITH, SCAN_GROUP_WITH, GROUP_SHUFFLE, BROADCAST})
ATOMIC_ACCESSES = frozenset({ATOMIC, COMPARE_EXCHANGE, ATOMIC_LOAD})
COMPARISONS = frozenset({EQ, NE, LT, LE, WITHIN})
# The operations that change the memory which their first operand points to.
WRITES = frozenset(code for code in BY_NAME.values() if code.effect == "write")
