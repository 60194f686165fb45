"""Random kernels whose `int`s pass 64 bits, and whose conversions and stores may not fit.

They are the kernels of `program`, with the rules below as well. Most growth stays at the edge or
under a mask, so that many kernels have values to compare.
"""

from tests.fuzz.expressions import convert, element, integer
from tests.fuzz.inputs import ScalarInput
from tests.fuzz.program import generate
from tests.fuzz.referee import HASH
from tests.fuzz.scalars import INTEGERS, number
from tests.fuzz.scope import Array, Variable, expression, statement
from tests.fuzz.statements import MAX_LOOPS, declare, few
from tests.fuzz.tree import Expr, Stmt
from tests.harness.devices import HOST_TRAITS

EDGES = (2**63 - 1, -(2**63), 2**63 - 3, 2**62, -(2**62) - 1, 3037000500, -3037000499, 2**32)
FACTORS = (31, -7, 0x100000001B3, 6364136223846793005, 0xBF58476D1CE4E5B9, 2**64 - 59)


def generate_overflows(seed, traits=HOST_TRAITS):
    scalars = {"zero": ScalarInput("int", 0)}
    return generate(seed, traits, ("overflow",), (0, 0, 0, 0.02), scalars)


def _unfolded(value):
    """A constant past 64 bits is refused, so no rule lets one grow at compile time."""
    return Expr("int", "({} ^ zero)", [value], value.bits)


def _overflows(scope):
    """Whether to risk it. Other risks are rare here, since their failures would hide this one's."""
    return scope.unit.options.get("checks", True) and scope.chance(0.3)


def _can_grow(scope):
    return scope.find(Variable, name="zero") is not None


def _wide(scope, depth):
    """An `int` that often needs all of its 64 bits."""
    source = scope.find(Variable, type="i64")
    if source and scope.chance(0.4):
        return Expr("int", "int({})", [source.read()], 63)
    if scope.chance(0.3):
        return Expr("int", f"({scope.pick(*EDGES)} ^ {{}})", [integer(scope, 0, 2)], 63)
    return scope.expr("int", depth)


@expression(9, ("int",), needs="overflow")
def growth(scope, type, depth):
    if not _can_grow(scope):
        return None
    if not _overflows(scope):
        bits = scope.pick(1, 20, 31, 32, 62)
        form, sizes = scope.pick(("*", (bits, 62 - bits)), ("+", (61, 61)), ("-", (61, 61)))
        a, b = (Expr("int", f"({{}} >> {63 - size})", [_wide(scope, depth)]) for size in sizes)
        return Expr(type, f"({{}} {form} {{}})", [_unfolded(a), b], 62)
    form = scope.pick(
        *("({} + {})", "({} - {})", "({} * {})", "({} // ({} | 1))", "({} << ({} & 70))"),
        *("(-{})", "abs({})", "({} + 3)", "({} * -5)", "({} << 2)", "({} ** 2)"),
        *("pow({}, {} & 7)", "sum(({}, {}, {}))", "math.prod(({}, {}))", "math.lcm({}, {})"),
        *("divmod({}, -1)[0]", "({} * 3 & {})", "math.factorial({} % 23)"),
    )
    operands = [_wide(scope, depth) for _ in range(form.count("{}"))]
    return Expr(type, form, [_unfolded(operands[0]), *operands[1:]], 62)


@statement(5, needs="overflow")
def watched_growth(scope):
    """Store a result's high bits at once, so that a missing check shows as a wrong value."""
    value = growth(scope, "int", 1)
    own = [n for n in scope.names if isinstance(n, Variable) and n.name.startswith("out")]
    if value is None or not own:
        return None
    place = scope.pick(*own)
    return [Stmt(f"{place.name} = ({{}} >> 58) % 101", [value])]


def _modular(scope, depth, start=None):
    """A tree whose low bits depend only on those of its leaves."""
    if depth <= 0:
        return start or _unfolded(_wide(scope, 0))
    left = _modular(scope, depth - 1, start)
    form = scope.pick(*"++-**^|", "factor", "factor", "other")
    if form == "factor":
        return Expr("bits", f"({{}} * {scope.pick(*FACTORS)})", [left])
    if form == "other":
        return Expr("bits", scope.pick("(-{})", "(~{})", "({} << 13)", "({} ** 2)"), [left])
    return Expr("bits", f"({{}} {form} {{}})", [left, _modular(scope, scope.pick(0, depth - 1))])


def _masked(scope, value):
    bits = scope.pick(1, 8, 31, 32, 48, 62)
    if scope.chance(0.2):
        return Expr("int", "({} & max({}, 0))", [value, integer(scope, 1, bits)], bits)
    word = f"({{}} & {2**64 - 1})"
    form = scope.pick(
        *(f"({{}} & {2**bits - 1})", f"({{}} % {2**bits})", f"({word} >> {max(64 - bits, 2)})"),
        *(f"({word} % {2**bits - 1})", f"({{}} >> {63 - bits} & {2**bits - 1})"),
    )
    return Expr("int", form, [value], bits)


@expression(7, ("int",), needs="overflow")
def masked(scope, type, depth):
    return _masked(scope, _modular(scope, scope.pick(1, 2, 3))) if _can_grow(scope) else None


@statement(4, needs="overflow")
def hash_loop(scope):
    if not _can_grow(scope) or scope.loops >= MAX_LOOPS:
        return None
    name = scope.fresh(HASH)
    state = Expr("bits", name)
    step = Stmt(f"{name} = {{}}", [_modular(scope, scope.pick(1, 2), state)])
    if scope.chance(0.4):
        step = Stmt("if {}:", [scope.expr("bool", 1)], [step])
    return [
        Stmt(f"{name} = {{}}", [_modular(scope, 0)]),
        Stmt("for _ in range({}):", [few(scope, 0, 3)], [step]),
        declare(scope, _masked(scope, state)),
    ]


@statement(4, needs="overflow")
def total_near_the_edge(scope):
    """A sum that starts a few steps from the end of i64, or with a risk may pass it."""
    if not _can_grow(scope) or scope.loops >= MAX_LOOPS:
        return None
    name, room = scope.fresh("total"), scope.pick(0, 9, 40) if _overflows(scope) else 99
    start = number(scope.pick(2**63 - 1 - room, room - 2**63))
    step = Stmt(f"{name} {scope.pick(*'+-')}= {{}} & 15", [scope.expr("int", 1)])
    if scope.chance(0.3):
        step = Stmt("if {}:", [scope.expr("bool", 1)], [step])
    loop = Stmt("for _ in range({}):", [few(scope, 0, 5)], [step])
    if scope.chance(0.3):
        loop.body.append(Stmt("if {}:", [scope.expr("bool", 1)], [Stmt("break")]))
    first = Stmt(f"{name} = {{}}", [_unfolded(start)])
    return [first, loop, declare(scope, Expr("int", f"({name} >> 1)", [], 62))]


def _real(scope, depth):
    """A float, which is finite and small unless the kernel takes the risk."""
    value = scope.expr(scope.pick("f32", "f64" if scope.has("f64") else "f32"), depth)
    small = Expr(value.type, "({0} if abs({0}) < 127 else type({0})(3))", [value])
    return value if _overflows(scope) else small


@expression(4, ("int",), needs="overflow")
def rounding(scope, type, depth):
    call = scope.pick("int", "round", "math.floor", "math.ceil")
    return Expr(type, call + "({})", [_real(scope, 0)], 62)


@statement(6, needs="overflow")
def converting_store(scope):
    """A float goes only in a signed array: in an unsigned one it saturates, unlike NumPy's."""
    target = scope.pick(*INTEGERS)
    if array := scope.find(Array, owned=True, type=target):
        place = element(scope, array, 1)
    else:
        own = [n for n in scope.names if isinstance(n, Variable) and n.name.startswith("out")]
        own = [name for name in own if name.type in INTEGERS]
        if not own:
            return None
        place = scope.pick(*own).read()
    if place.type.startswith("i") and scope.chance(0.4):
        value = _real(scope, 0)
    else:
        value = scope.expr(scope.pick(*INTEGERS), 1)
        if place.type.startswith("i") and not _overflows(scope):
            value = convert(scope, Expr(value.type, "({} & 127)", [value]), scope.pick(*INTEGERS))
    return [Stmt(f"{place.template} = {{}}", [*place.operands, value])]
